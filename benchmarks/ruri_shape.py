"""Write a model folder in the shape of cl-nagoya/ruri-v3-130m, with random weights.

It costs the same arithmetic for each token as the real model, and its vectors mean nothing.

    python benchmarks/ruri_shape.py DATASET/corpus.jsonl OUT
"""

import argparse
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers, processors, trainers

SHAPES = {
    "130m": {"hidden_size": 512, "intermediate_size": 2048, "num_hidden_layers": 19, "num_attention_heads": 8},
    # hotchpotch/japanese-reranker-xsmall-v2
    "xsmall": {"hidden_size": 256, "intermediate_size": 1024, "num_hidden_layers": 10, "num_attention_heads": 4},
    # Larger weights, so that attention is far from uniform and a mistake in it shows.
    "tiny": {
        "hidden_size": 64,
        "intermediate_size": 128,
        "num_hidden_layers": 4,
        "num_attention_heads": 2,
        "initializer_range": 0.15,
    },
}
VOCABULARY = 102_400
WINDOW = 8192
CONFIG = {
    "model_type": "modernbert",
    "vocab_size": VOCABULARY,
    "max_position_embeddings": WINDOW,
    "hidden_activation": "gelu",
    "norm_eps": 1e-5,
    "norm_bias": False,
    "attention_bias": False,
    "mlp_bias": False,
    "local_attention": 128,
    "global_attn_every_n_layers": 3,
    "global_rope_theta": 160_000.0,
    "local_rope_theta": 10_000.0,
    "classifier_pooling": "cls",
    "classifier_activation": "gelu",
    "torch_dtype": "float32",
    # ModernBERT's published configs also carry these, which have no effect on the output.
    "attention_dropout": 0.0,
    "classifier_bias": False,
    "decoder_bias": True,
    "deterministic_flash_attn": False,
    "gradient_checkpointing": False,
    "initializer_cutoff_factor": 2.0,
    "layer_norm_eps": 1e-5,
    "position_embedding_type": "rope",
    "reference_compile": False,
    "repad_logits_with_grad": False,
    "sparse_pred_ignore_index": -100,
    "sparse_prediction": False,
    "transformers_version": "4.49.0",
}
"""ruri-v3's settings, under the keys of transformers 4 that its config.json has."""
SPECIAL = {
    "unk": "<unk>",
    "bos": "<s>",
    "eos": "</s>",
    "pad": "<pad>",
    "sep": "<sep>",
    "mask": "<mask>",
    "cls": "<cls>",
}


def write_model(
    texts: Iterable[str], out: Path, shape: str = "130m", *, reranker: bool = False, **changes: Any
) -> None:
    """An embedding model with mean pooling, or a cross-encoder. Like ruri-v3, it declares no prompts."""
    ids = {f"{role}_token_id": n for n, role in enumerate(SPECIAL) if role not in ("unk", "mask")}
    kind = transformers.ModernBertForSequenceClassification if reranker else transformers.ModernBertModel
    config = CONFIG | SHAPES[shape] | ids | {"architectures": [kind.__name__]} | changes
    if reranker:
        config |= {"id2label": {"0": "LABEL_0"}, "label2id": {"LABEL_0": 0}}
    torch.manual_seed(0)
    kind(transformers.ModernBertConfig(**config)).save_pretrained(out)
    # Saving would translate the config to the keys of transformers 5.
    _write(out / "config.json", config)
    train_tokenizer(texts).save(str(out / "tokenizer.json"))
    tokens = {f"{role}_token": token for role, token in SPECIAL.items()}
    settings = {"add_bos_token": True, "add_eos_token": True, "add_prefix_space": False, "model_max_length": WINDOW}
    _write(out / "tokenizer_config.json", {"tokenizer_class": "LlamaTokenizer", "legacy": False, **settings, **tokens})
    if reranker:
        return
    modules = [
        {"idx": n, "name": str(n), "path": path, "type": f"sentence_transformers.models.{name}"}
        for n, (name, path) in enumerate([("Transformer", ""), ("Pooling", "1_Pooling")])
    ]
    _write(out / "modules.json", modules)
    _write(out / "sentence_bert_config.json", {"max_seq_length": WINDOW, "do_lower_case": False})
    _write(out / "config_sentence_transformers.json", {"prompts": {}, "default_prompt_name": None})
    pooling = {
        "word_embedding_dimension": config["hidden_size"],
        "pooling_mode_mean_tokens": True,
        "include_prompt": True,
    }
    _write(out / "1_Pooling" / "config.json", pooling)


def train_tokenizer(texts: Iterable[str]) -> Tokenizer:
    """SentencePiece-style Unigram with byte fallback, filled to full size so that it loads as slowly."""
    learner = Tokenizer(models.Unigram())
    learner.pre_tokenizer = pre_tokenizers.Sequence([pre_tokenizers.Metaspace(), pre_tokenizers.UnicodeScripts()])
    # More or longer pieces would memorise a small corpus's phrases. These give about two characters a token.
    trainer = trainers.UnigramTrainer(vocab_size=16_000, max_piece_length=4, show_progress=False)
    learner.train_from_iterator(texts, trainer)
    learned = sorted((piece, score) for piece, score in json.loads(learner.to_str())["model"]["vocab"])
    pieces = [(token, 0.0) for token in (*SPECIAL.values(), *(f"<0x{byte:02X}>" for byte in range(256)))] + learned
    pieces += [(f"\ue000{n}", -20.0) for n in range(VOCABULARY - len(pieces))]
    tokenizer = Tokenizer(models.Unigram(pieces, unk_id=0, byte_fallback=True))
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="never", split=False)
    tokenizer.post_processor = processors.TemplateProcessing(
        single="<s> $A </s>", pair="<s> $A </s> <s>:1 $B:1 </s>:1", special_tokens=[("<s>", 1), ("</s>", 2)]
    )
    tokenizer.add_special_tokens(list(SPECIAL.values()))
    return tokenizer


def _write(path: Path, value: Any) -> None:
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(value, indent=2), encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path, help="JSON Lines with title and text, to train the tokenizer on")
    parser.add_argument("out", type=Path)
    parser.add_argument("--shape", choices=SHAPES, default="130m")
    parser.add_argument("--reranker", action="store_true", help="write a cross-encoder")
    options = parser.parse_args()
    with options.corpus.open(encoding="utf-8") as lines:
        texts = [f"{record.get('title', '')} {record['text']}" for record in map(json.loads, filter(str.strip, lines))]
    write_model(texts, options.out, options.shape, reranker=options.reranker)


if __name__ == "__main__":
    main()
