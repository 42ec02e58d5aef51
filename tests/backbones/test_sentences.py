"""Sentence encoders, against transformers' own output for one text at a time."""

import hashlib
import json
import os
import pickle
import shutil
from datetime import timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import torch.distributed as dist

from lightning_da import InputError, load_model
from lightning_da.backbones.sentences import embed_texts, text_backbone
from lightning_da.backbones.text_encoder import TextEncoder, load_text_encoder
from tests.backbones.parts import require_weights

transformers = pytest.importorskip("transformers", reason="needs the text extra")
tokenizers = pytest.importorskip("tokenizers", reason="needs the text extra")

WORDS = ["[CLS]", "[PAD]", "[SEP]", "[UNK]", "a", "good", "bad", "film", "very", "query", ":"]
TEXTS = ["a good film", "", "bad", "very " * 100_000 + "bad", "a very very bad film", "GOOD 你好", "bad"]
SMALL = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2, "vocab_size": len(WORDS)}
BERT = SMALL | {"intermediate_size": 16, "max_position_embeddings": 20, "initializer_range": 0.5, "pad_token_id": 1}


def save_tokenizer(folder, words=WORDS, special=True):
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel({w: n for n, w in enumerate(words)}, "[UNK]"))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    if special:
        tokenizer.post_processor = tokenizers.processors.BertProcessing(("[SEP]", 2), ("[CLS]", 0))
    padding = {"pad_token": "[PAD]", "padding_side": "left"} if special else {}
    transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer, **padding).save_pretrained(folder)


def save_model(folder, kind="bert"):
    t = transformers
    model = {
        "bert": lambda: t.BertModel(t.BertConfig(**BERT), add_pooling_layer=False),
        "roberta": lambda: t.RobertaModel(t.RobertaConfig(**BERT)),
        "gpt2": lambda: t.GPT2Model(t.GPT2Config(**SMALL, n_positions=20)),
        "t5": lambda: t.T5EncoderModel(t.T5Config(**SMALL, d_kv=8, d_ff=16)),
    }[kind]()
    model.save_pretrained(folder)
    save_tokenizer(folder, special=kind != "gpt2")
    return model.eval()


def add_modules(folder, pooling, last="Normalize", **settings):
    paths = {"Transformer": "", "Pooling": "1_Pooling", last: f"2_{last}"}
    modules = [{"type": f"sentence_transformers.models.{kind}", "path": path} for kind, path in paths.items()]
    (folder / "1_Pooling").mkdir(exist_ok=True)
    files = {"modules.json": modules, "1_Pooling/config.json": pooling, "sentence_bert_config.json": settings}
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content))


def expected(model, folder, texts, limit=20, pool=lambda states: states.mean(0)):
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    with torch.no_grad():
        inputs = [tokenizer(text, truncation=True, max_length=limit, return_tensors="pt") for text in texts]
        rows = np.stack([pool(model(each["input_ids"]).last_hidden_state[0]) for each in inputs])
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def embed(folder, texts=TEXTS, batch_size=4, **options):
    return embed_texts(texts, text_backbone({"library": "hf", "name": str(folder)} | options), "cpu", batch_size)


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "model"


@pytest.fixture
def model(folder):
    return save_model(folder)


def watch(folder):
    """The list that will hold the token counts of each batch."""
    batches = []
    encoder = load_text_encoder(str(folder))
    encoder.register_forward_hook(lambda module, given, rows: batches.append([len(ids) for ids in given[0]]))
    return batches


@pytest.mark.parametrize(("kind", "limit"), [("bert", 20), ("roberta", 18), ("t5", 512)])
def test_rows_in_a_batch_are_the_means_of_each_text_alone(folder, kind, limit):
    model = save_model(folder, kind)
    rows = embed(folder)
    assert rows.dtype == np.float32
    np.testing.assert_allclose(rows, expected(model, folder, TEXTS, limit), atol=1e-5)


def test_a_tokenizer_without_special_tokens(folder):
    model = save_model(folder, "gpt2")
    rows = embed(folder, ["", "bad", "a good film"])
    np.testing.assert_allclose(rows[1:], expected(model, folder, ["bad", "a good film"]), atol=1e-5)
    assert np.linalg.norm(rows[0]) == pytest.approx(1)


@pytest.mark.parametrize(
    ("pooling", "pool"),
    [
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, lambda s: s[0]),
        ({"pooling_mode": "lasttoken"}, lambda s: s[-1]),
        ({"pooling_mode_weightedmean_tokens": True}, lambda s: sum((n + 1) * row for n, row in enumerate(s))),
        (
            {"pooling_mode_mean_sqrt_len_tokens": True, "pooling_mode_max_tokens": True},
            lambda s: torch.cat([s.max(0).values, s.sum(0) / np.sqrt(len(s))]),
        ),
    ],
)
def test_a_sentence_transformers_folder_sets_pooling_limit_and_case(folder, model, pooling, pool):
    embed(folder)  # rows of the same weights that must not be reused
    add_modules(folder, pooling, max_seq_length=6, do_lower_case=True)
    rows = embed(folder)
    np.testing.assert_allclose(rows, expected(model, folder, [text.lower() for text in TEXTS], 6, pool), atol=1e-5)
    assert text_backbone(f"hf:{folder}")["width"] == rows.shape[1]


def test_the_prefix_and_the_limit_have_their_own_rows(folder, model):
    embed(folder)
    prefixed = [f"query: {text}" for text in TEXTS]
    np.testing.assert_allclose(embed(folder, prefix="query: "), expected(model, folder, prefixed), atol=1e-5)
    np.testing.assert_allclose(embed(folder, max_tokens=8), expected(model, folder, TEXTS, 8), atol=1e-5)
    with pytest.raises(InputError, match="max_tokens must be at most 20"):
        embed(folder, max_tokens=21)


def test_no_texts_and_half_a_character(folder, model):
    assert embed(folder, []).shape == (0, 16)
    np.testing.assert_allclose(embed(folder, ["good \ud83d"]), expected(model, folder, ["good ?"]), atol=1e-5)


def test_each_text_is_embedded_once_beside_others_of_its_length(tmp_path, folder, model, capfd):
    batches = watch(folder)
    first = embed(folder, batch_size=2)
    assert batches == [[20, 7], [5, 4], [3, 2]]
    assert "6/6" in capfd.readouterr().err
    (shard,) = (tmp_path / "cache/features/v1").glob("*/*.npz")
    with np.load(shard) as stored:
        assert set(stored["keys"].astype(str)) == {hashlib.sha256(text.encode()).hexdigest() for text in TEXTS}
    np.testing.assert_array_equal(embed(folder, ["film film", *TEXTS])[1:], first)
    assert batches[3:] == [[4]]


def test_an_interrupted_run_continues_where_it_stopped(folder, model, monkeypatch):
    batches, forward = watch(folder), TextEncoder.forward

    def interrupted(self, tokens, pooling):
        if batches:
            raise KeyboardInterrupt
        return forward(self, tokens, pooling)

    with monkeypatch.context() as patch:
        patch.setattr(TextEncoder, "forward", interrupted)
        with pytest.raises(KeyboardInterrupt):
            embed(folder)
    np.testing.assert_allclose(embed(folder), expected(model, folder, TEXTS), atol=1e-5)
    assert batches == [[20, 7, 5, 4], [3, 2]]


@pytest.mark.parametrize("change", [save_model, lambda folder: save_tokenizer(folder, WORDS[:4] + WORDS[:3:-1])])
def test_other_weights_or_words_are_noticed_even_for_cached_texts(folder, model, change):
    identity = json.loads(json.dumps(text_backbone("hf:model")))
    before = embed_texts(TEXTS, identity, "cpu")
    change(folder)
    with pytest.raises(InputError, match="no longer has the weights"):
        embed_texts(TEXTS, identity, "cpu")
    assert np.abs(embed(folder) - before).max() > 0.01


def test_a_moved_model_finds_its_rows(tmp_path, folder, model):
    before = embed(folder)
    moved = Path(shutil.move(folder, tmp_path / "moved [1]"))
    batches = watch(moved)
    np.testing.assert_array_equal(embed(moved), before)
    assert batches == []


def test_unsuitable_models_are_refused(tmp_path, folder, model):
    add_modules(folder, {"pooling_mode": "mean"}, last="Dense")
    with pytest.raises(InputError, match="has a Dense module"):
        embed(folder)
    add_modules(folder, {"pooling_mode": "median"})
    with pytest.raises(InputError, match="names no known pooling"):
        embed(folder)
    config = folder / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"num_hidden_layers": 2}))
    with pytest.raises(InputError, match=r"lacks \d+ of the model's weights"):
        embed(folder)
    model.save_pretrained(tmp_path / "bare")
    with pytest.raises(InputError, match=r"\(.*tokenizer.*\)"):
        embed(tmp_path / "bare")
    transformers.ViTModel(transformers.ViTConfig(**BERT, image_size=16)).save_pretrained(tmp_path / "vit")
    with pytest.raises(InputError, match="vit model, which is no text encoder"):
        embed(tmp_path / "vit")
    with pytest.raises(InputError, match="There is no model in"):
        embed(tmp_path / "absent")


def rank_main(rank, folder):
    os.environ["LIGHTNING_DA_CACHE"] = str(folder.parent / f"machine{rank}")
    dist.init_process_group("gloo", (folder.parent / "rendezvous").as_uri(), timedelta(seconds=120), 2, rank)
    batches = watch(folder)
    rows, count = embed(folder), sum(map(len, batches))
    alone = embed_texts(TEXTS, text_backbone(f"hf:{folder}"), "cpu", shared=False) if rank == 0 else rows
    (folder.parent / f"{rank}.pickle").write_bytes(pickle.dumps((rows, alone, count)))
    dist.destroy_process_group()


def test_ranks_share_the_work(tmp_path, folder, model):
    torch.multiprocessing.spawn(rank_main, (folder,), nprocs=2)
    for rank in range(2):
        rows, alone, count = pickle.loads((tmp_path / f"{rank}.pickle").read_bytes())
        assert count == 3
        np.testing.assert_allclose([rows, alone], [expected(model, folder, TEXTS)] * 2, atol=1e-5)


def test_minilm_by_name():
    name = "sentence-transformers/all-MiniLM-L6-v2"
    require_weights(name)
    texts = ["The film was wonderful.", "I loved this movie!", "The kettle leaks. " * 200]
    identity = text_backbone("minilm")
    assert (identity["pooling"], identity["max_tokens"], identity["width"]) == ("mean", 256, 384)
    rows = embed_texts(texts, identity, "cpu")
    model = transformers.AutoModel.from_pretrained(name)
    np.testing.assert_allclose(rows, expected(model, name, texts, 256), atol=1e-5)
    assert rows[0] @ rows[1] > 0.5 > rows[0] @ rows[2]


def test_a_job_encodes_its_text_column_and_its_checkpoint_predicts_raw_rows(cli, folder, model):
    rng = np.random.default_rng(0)
    labels = rng.choice(["good", "bad"], 120)
    table = pd.DataFrame({"review": [f"a {'very ' * rng.integers(3)}{each} film" for each in labels], "label": labels})
    table.assign(stars=rng.normal(size=120)).to_csv("all.csv", index=False)
    job = ("data=files", "data.source=all.csv", "data.target=all.csv", "data.text=review")
    outcome = cli(*job, "backbone=hf", f"backbone.name={folder}")
    assert outcome.results["mean_accuracy"] == 100
    assert outcome.results["columns"][0]["treatment"].startswith("16 features from")
    new = pd.DataFrame({"stars": 0, "review": ["a very bad film", "a good film"]})
    assert load_model(next(outcome.folder.glob("*/model.ckpt"))).predict(new).labels.tolist() == ["bad", "good"]
