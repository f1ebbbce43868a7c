"""A conversation from the official client, through ragpipe, with a small model that really writes."""

import json

import openai
import pytest

from kit import chat_stream, local_server
from ragpipe import LanguageModel

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
MOST_TOKENS = 12


@pytest.fixture
def smol():
    """Its address, and all that it has written."""
    transformers = pytest.importorskip("transformers", reason="the extra torch is not installed")
    torch = pytest.importorskip("torch")
    tokenizer = transformers.AutoTokenizer.from_pretrained(SMOL)
    model = transformers.AutoModelForCausalLM.from_pretrained(SMOL, dtype="float32")
    written, threads = [], torch.get_num_threads()
    # Its threads spin while they wait for each other, which takes minutes on a busy machine.
    torch.set_num_threads(1)

    def write(request):
        messages = json.loads(request.body)["messages"]
        prompt = tokenizer.apply_chat_template(messages, add_generation_prompt=True, return_tensors="pt")
        tokens = model.generate(**prompt, max_new_tokens=MOST_TOKENS)[0, prompt["input_ids"].shape[1] :]
        written.append(tokenizer.decode(tokens, skip_special_tokens=True).strip())
        finish = "stop" if tokens[-1] == tokenizer.eos_token_id else "length"
        request.reply(200, chat_stream(written[-1], finish=finish), content_type="text/event-stream")

    with local_server(write) as url:
        yield url, written
    torch.set_num_threads(threads)


def test_two_turns(listen, small, smol):
    address, written = smol
    url = listen(small, language_model=LanguageModel(address, SMOL, timeout=300))
    messages, asked = [], {"model": "ragpipe", "extra_body": {"k": 1}}
    with openai.OpenAI(base_url=f"{url}/v1", api_key="any", max_retries=0) as client:
        messages.append({"role": "user", "content": "有給休暇は何日ですか？"})
        first = client.chat.completions.create(messages=messages, **asked).choices[0].message
        assert first.content.startswith(written[0])
        assert "パート規程 (small.jsonl" in first.content

        # By itself, this question finds how part-timers are paid.
        messages += [first, {"role": "user", "content": "パートの場合は？"}]
        chunks = list(client.chat.completions.create(messages=messages, stream=True, **asked))
    assert all(written) and len(written) == 3
    assert "".join(chunk.choices[0].delta.content or "" for chunk in chunks).startswith(written[2])
    assert [passage["doc_id"] for passage in chunks[-1].passages] == ["part"]
    assert small.search("パートの場合は？").hits[0].doc_id == "part-pay"
