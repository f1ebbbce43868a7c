"""Downloads from the Hugging Face hub, and says briefly why it cannot."""

import json
import logging
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath

from ragpipe.models.failures import UnavailableError

os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

import huggingface_hub
from huggingface_hub import constants, errors
from huggingface_hub.utils import logging as hub_logging

# The host program may have imported the library before the variable was set.
constants.HF_HUB_DISABLE_TELEMETRY = True

_TIMEOUT_S = 10
_SETTINGS = {".json", ".txt", ".model", ".jinja", ".codes"}
_ROOT_FILES = ("modules.json", "config.json")
# The modules behind a router have folders that modules.json does not list.
_ROUTED = re.compile(r"(\d+_\w+/)?[a-z]+_\d+_[A-Z]\w+/")


def newest_commit(name: str) -> str:
    """The head of the model's main branch, or the last one downloaded if the hub does not answer."""
    try:
        with _explained():
            return str(huggingface_hub.model_info(name, timeout=_TIMEOUT_S).sha)
    except UnavailableError:
        # A download by commit, as ours are, leaves no record of the branch.
        snapshots = Path(constants.HF_HUB_CACHE, f"models--{name.replace('/', '--')}").glob("snapshots/*")
        for revision in ("main", *(path.name for path in sorted(snapshots, key=os.path.getmtime, reverse=True))):
            if folder := _downloaded(name, revision):
                return folder.name
        raise


def download(name: str, commit: str) -> Path:
    """The model's folder in the hub's cache, with the settings, the tokenizer and one copy of the weights."""
    try:
        with _explained():
            info = huggingface_hub.model_info(name, revision=commit, timeout=_TIMEOUT_S)
    except UnavailableError:
        if folder := _downloaded(name, commit):
            return folder
        raise
    files = [sibling.rfilename for sibling in info.siblings or ()]
    with _explained():
        modules = []
        if "modules.json" in files:
            modules = _modules(Path(huggingface_hub.hf_hub_download(name, "modules.json", revision=commit)))
        wanted = needed_files(files, {".", *(module["path"] for module in modules)})
        if not any(map(_is_weights, wanted)):
            raise UnavailableError("its repository has no PyTorch or safetensors weights")
        paths = [Path(huggingface_hub.hf_hub_download(name, file, revision=commit)) for file in wanted]
    return paths[0].parents[wanted[0].count("/")]


def needed_files(files: list[str], folders: set[str]) -> list[str]:
    """Those of a repository's files that loading reads, given the folders of its modules."""
    paths = [path for path in map(PurePosixPath, files) if str(path.parent) in folders or _ROUTED.match(str(path))]
    safe = {path.parent for path in paths if path.suffix == ".safetensors" and _is_weights(path.name)}
    settings = [path for path in paths if path.suffix in _SETTINGS]
    weights = [path for path in paths if _is_weights(path.name) and (path.suffix == ".bin") != (path.parent in safe)]
    return [str(path) for path in settings + weights]


def _is_weights(file: str) -> bool:
    path = PurePosixPath(file)
    return path.match("model*.safetensors") or path.match("pytorch_model*.bin")


def _modules(file: Path) -> list[dict[str, str]]:
    return list(json.loads(file.read_bytes()))


def _downloaded(name: str, revision: str) -> Path | None:
    """The snapshot in the hub's cache, unless it is plainly a part. Other programs fetch only what they need."""
    with suppress(OSError, ValueError):
        found = (huggingface_hub.try_to_load_from_cache(name, file, revision=revision) for file in _ROOT_FILES)
        folder = next((Path(path).parent for path in found if isinstance(path, str)), None)
        if folder is None or not any(_is_weights(path.name) for path in folder.rglob("*")):
            return None
        # Without its list of modules, an embedding model would load with the wrong pooling and window.
        listed = huggingface_hub.try_to_load_from_cache(name, "modules.json", revision=revision) is not None
        if listed or "ForSequenceClassification" in (folder / "config.json").read_text(encoding="utf-8"):
            return folder
    return None


@contextmanager
def _explained() -> Iterator[None]:
    verbosity = hub_logging.get_verbosity()
    hub_logging.set_verbosity(logging.ERROR)
    try:
        yield
    except UnavailableError:
        raise
    except Exception as error:
        raise UnavailableError(_cause(error)) from error
    finally:
        hub_logging.set_verbosity(verbosity)


def _cause(error: Exception) -> str:
    if isinstance(error, errors.OfflineModeIsEnabled):
        return "it is not downloaded, and HF_HUB_OFFLINE is set"
    if isinstance(error, errors.RevisionNotFoundError):
        return "the hub no longer has that revision"
    if isinstance(error, errors.GatedRepoError):
        return "it is gated (accept its terms on the hub and set HF_TOKEN)"
    if isinstance(error, errors.RepositoryNotFoundError):
        return "there is no such folder, and the hub has no public model of that name"
    if isinstance(error, errors.HfHubHTTPError):
        return f"the hub refused it (HTTP {error.response.status_code})"
    if isinstance(error, errors.HFValidationError):
        return "there is no such folder, and it is not a hub name"
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename} cannot be written ({error.strerror})"
    return f"it is not downloaded, and the hub cannot be reached ({type(error).__name__})"
