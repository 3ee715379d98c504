import threading

import numpy as np
import pytest
import torch

from riemanninfer.engine import engine as engine_module
from riemanninfer.engine.chain import Chain
from riemanninfer.engine.driver import Driver
from riemanninfer.engine.engine import Engine
from riemanninfer.engine.limits import Limits
from riemanninfer.engine.logits import choose, uniform
from riemanninfer.engine.model import Model
from riemanninfer.engine.recorder import Capture
from riemanninfer.errors import InputError

CAPTURE = Capture((0, 2, 3))


@pytest.fixture(scope="module")
def model(random_network, tokenizer):
    return Model.borrow(random_network(), tokenizer, "float32")


def engine_for(model, rows=64, chains=16, pages=200, burst=1, **options):
    return Engine(model, CAPTURE, Limits(rows, chains, pages, burst), **options)


def finish(engine, *chains):
    engine.add(list(chains))
    while engine.busy:
        engine.step()
    return [engine.trace(chain) for chain in chains]


def sampled(prompt, stream, new=30):
    return Chain(list(prompt), len(prompt), len(prompt) + new, 0.3, stream)


def assert_same(trace, other):
    assert trace.token_ids.tolist() == other.token_ids.tolist()
    np.testing.assert_allclose(trace.steps.states, other.steps.states, atol=1e-3)
    np.testing.assert_allclose(trace.steps.attention, other.steps.attention, atol=1e-4)
    np.testing.assert_allclose(trace.token_scores, other.token_scores, atol=1e-3)


@pytest.mark.parametrize(
    "limits",
    [dict(), dict(rows=5, chains=3), dict(pages=6), dict(burst=8, chains=5), dict(burst=8, chains=6, graphs=True)],
    ids=["roomy", "narrow", "few pages", "bursts", "padded as for a graph"],
)
def test_a_chain_does_not_depend_on_its_neighbours(model, text, limits):
    wanted = [(text[: 20 + 9 * question], str(stream)) for question in range(3) for stream in range(3)]
    together = finish(engine_for(model, **limits), *(sampled(*chain) for chain in wanted))
    for chain, trace in zip(wanted, together, strict=True):
        assert_same(trace, *finish(engine_for(model), sampled(*chain)))
    assert len({tuple(trace.token_ids) for trace in together}) == 9


def test_prompts_and_their_common_prefix_are_computed_once(model, text):
    engine = engine_for(model)
    prompts = [text[:32] + text[50 + 20 * i : 70 + 20 * i] for i in range(2)]
    finish(engine, *(sampled(prompt, str(i), new=5) for prompt in prompts for i in range(4)))
    assert engine.runner.rows_computed == 32 + 2 * 19 + 8 * (1 + 5)


@pytest.mark.parametrize("burst", [1, 8])
@pytest.mark.parametrize("when", ["on_step", "on_end"])
def test_a_rewritten_chain_is_as_if_it_had_been_written_so(model, text, burst, when):
    engine = engine_for(model, burst=burst)
    chain = Chain(text[:60], 20, 130, 0.3, "a")

    def rewrite(chain):
        if not chain.discarded:
            engine.rewrite(chain, 55, text[90:93])

    setattr(chain, when, rewrite)
    trace, _ = finish(engine, chain, sampled(text[:20], "b"))
    assert_same(trace, *finish(engine_for(model), Chain(text[:55] + text[90:93], 20, 130, 0.3, "a")))
    assert trace.spent == 110 + chain.discarded > 110


def test_every_page_comes_back(model, text):
    engine = engine_for(model, pages=30)
    finish(engine, *(sampled(text[: 30 + i // 2], str(i)) for i in range(12)))
    engine.step()
    assert engine.scheduler.blocks.free == 30


@pytest.mark.parametrize("burst", [1, 8])
def test_chains_take_pages_as_they_grow_and_are_preempted_when_none_is_left(model, text, burst, monkeypatch):
    monkeypatch.setattr("riemanninfer.engine.scheduler._LEAST_GROWTH", 0)
    wanted = [(text[:20], str(stream), 90) for stream in range(3)]
    engine = engine_for(model, pages=12, burst=burst)
    crowded = finish(engine, *(sampled(*chain) for chain in wanted))
    assert engine.runner.rows_computed > 19 + 3 * 91
    for trace, roomy in zip(crowded, finish(engine_for(model), *(sampled(*chain) for chain in wanted)), strict=True):
        assert_same(trace, roomy)
        assert trace.spent == 90


def test_a_chain_that_outgrows_the_whole_cache_fails_alone(model, text):
    engine = engine_for(model, pages=4)
    long = sampled(text[:20], "a", new=100)
    engine.add([long])
    (short,) = finish(engine, sampled(text[:20], "b", new=5))
    assert short.spent == 5
    with pytest.raises(InputError, match="free memory holds 64"):
        engine.trace(long)


def test_a_fork_is_the_chain_that_its_tokens_would_have_made(model, text):
    engine = engine_for(model)
    parent = Chain(text[:120], 20, 130, 0.3, "parent")
    finish(engine, parent)
    child = parent.fork(3, "child")
    shared = len(child.tokens)
    (forked,) = finish(engine, child)
    assert forked.spent == 130 - shared
    (afresh,) = finish(engine_for(model), Chain(text[:shared], 20, 130, 0.3, "child"))
    assert forked.token_ids.tolist() == afresh.token_ids.tolist()
    np.testing.assert_allclose(forked.token_scores, afresh.token_scores, atol=1e-3)
    np.testing.assert_array_equal(forked.steps.states[:3], engine.trace(parent).steps.states[:3])


@pytest.mark.parametrize("burst", [1, 8])
def test_a_stopped_chain_keeps_its_finished_steps_and_disturbs_no_other(model, text, burst):
    engine = engine_for(model, chains=1, burst=burst)
    doomed = sampled(text[:20], "a", new=100)
    doomed.on_step = lambda chain: len(chain.starts) > 2 and engine.stop(chain)
    trace, after = finish(engine, doomed, sampled(text[:20], "b"))
    whole, alone = finish(engine_for(model), sampled(text[:20], "a", new=100), sampled(text[:20], "b"))
    assert trace.ending == "pruned"
    assert 0 < trace.spent - whole.step_lengths[1] <= 1 + burst
    np.testing.assert_allclose(trace.steps.states, whole.steps.states[:2], atol=1e-3)
    assert_same(after, alone)


@pytest.mark.parametrize("options", [dict(), dict(burst=8, graphs=True)])
def test_an_extension_is_one_more_step_and_obeys_its_constraint(model, text, options):
    engine = engine_for(model, **options)
    chain = sampled(text[:20], "a", new=5)

    def counting(reply):
        return np.arange(model.vocabulary) == 100 + len(reply)

    chain.on_end = lambda chain: chain.closed or engine.extend(chain, text[30:41], 3, counting)
    _, trace = finish(engine, sampled(text[:20], "b"), chain)
    assert (trace.ending, trace.closed, trace.spent) == ("cut", True, 19)
    assert trace.step_lengths.tolist() == [1, 5, 14]
    assert trace.token_ids[6:].tolist() == [*text[30:41], 100, 101, 102]
    (read,) = finish(engine_for(model), Chain(chain.tokens, 20))
    np.testing.assert_allclose(trace.token_scores, read.token_scores, atol=1e-3)
    np.testing.assert_allclose(trace.mean(trace.steps.states), read.mean(read.steps.states), atol=1e-3)


def job_of(engine, chain):
    yield [chain]
    return [engine.trace(chain)]


def test_a_model_keeps_one_cache_and_threads_share_its_batch(model, text):
    driver = Driver.of(model, CAPTURE, 1.0)
    results = {}

    def work(stream):
        jobs = [job_of(driver.engine, sampled(text[:20], stream))]
        ((_, (results[stream],)),) = Driver.of(model, CAPTURE, 1.0).as_completed(jobs, lambda *_: None)

    threads = [threading.Thread(target=work, args=(stream,)) for stream in "abc"]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert model.driver is driver
    for stream in "abc":
        assert_same(results[stream], *finish(engine_for(model), sampled(text[:20], stream)))


def test_a_cancelled_job_gives_its_pages_back(model, text):
    driver = Driver(engine_for(model, chains=1))
    chains = [sampled(text[:20], stream, new=500) for stream in "abc"]
    futures = [driver.submit(job_of(driver.engine, chain)) for chain in chains]
    driver.step()
    for future in futures:
        future.cancel()
    for _ in range(3):
        driver.step()
    assert not driver.busy
    assert driver.engine.scheduler.blocks.free == 200
    assert [chain.spent for chain in chains] == [0, 0, 0]


def test_attention_maps_that_cannot_fit_are_refused_beforehand(model, monkeypatch):
    monkeypatch.setattr(engine_module, "free_memory", lambda: 50_000_000)
    engine = Engine(model, Capture((1, 2, 3), maps=True), Limits(64, 4, 200))
    engine.add([Chain([5] * 500, 1)])
    with pytest.raises(InputError, match=r"attention maps need 0\.1 GB"):
        engine.add([Chain([5] * 1000, 1)])


def test_every_end_token_of_the_generation_config_ends_a_chain(random_network, tokenizer, model, text):
    (whole,) = finish(engine_for(model), sampled(text[:20], "a"))
    network = random_network()
    network.generation_config.eos_token_id = [2, int(whole.token_ids[6])]
    (short,) = finish(engine_for(Model.borrow(network, tokenizer, "float32")), sampled(text[:20], "a"))
    assert (whole.ending, short.ending, short.spent, len(short.token_ids)) == ("cut", "finished", 6, 6)


def test_passes_shrink_after_running_out_of_memory(model, text, monkeypatch):
    expected = finish(engine_for(model), Chain(text[:150], 10))
    forward = model.logits

    def cramped(batch, tokens, scored):
        logits = forward(batch, tokens, scored)
        if len(tokens) > 20:
            raise torch.OutOfMemoryError
        return logits

    monkeypatch.setattr(model, "logits", cramped)
    assert_same(*finish(engine_for(model), Chain(text[:150], 10)), *expected)


def test_a_text_longer_than_the_context_is_refused(model):
    with pytest.raises(InputError, match=r"1025 tokens .* holds 1024"):
        engine_for(model).add([Chain([5] * 1025, 1)])


def test_a_borrowed_model_is_left_as_it_was(random_network, tokenizer):
    network, tokens = random_network(), torch.tensor([[4, 5, 6]])
    before = network(tokens).logits
    Model.borrow(network, tokenizer, "int8")
    assert torch.equal(network(tokens).logits, before)


def test_steps_end_with_sentences_and_keep_every_character(model):
    sentences = ["It costs 3.50 dollars, or so they say.", " Naïve buyers paid in 円 and 🪙 instead!\n", "That is all."]
    (trace,) = finish(engine_for(model), Chain([1, *model.tokenization.quoted("".join(sentences))], 1))
    assert list(trace.step_texts[1:]) == sentences


@pytest.mark.parametrize(("top_p", "kept"), [(1.0, [0.5, 0.3, 0.15, 0.05]), (0.7, [0.625, 0.375, 0, 0])])
def test_tokens_are_drawn_in_proportion(top_p, kept):
    where, logits = [699, 3, 300, 301], torch.full((400, 700), -40.0)
    logits[:, where] = 0.5 * torch.tensor([0.5, 0.3, 0.15, 0.05]).log()
    draws = (torch.arange(400) + 0.5) / 400
    tokens = choose(logits, torch.full((400,), -1), torch.full((400,), 0.5), draws, top_p)[:, 0].long()
    np.testing.assert_allclose(tokens.bincount(minlength=700)[where] / 400, kept, atol=0.003)


@pytest.mark.parametrize(
    ("precision", "device"),
    [
        ("int8", "cpu"),
        ("bfloat16", "cpu"),
        pytest.param("bfloat16", "cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")),
    ],
)
def test_lower_precisions_stay_close(random_network, tokenizer, model, text, precision, device):
    coarse = Model.borrow(random_network().to(device), tokenizer, precision)
    (rough,), (exact,) = (finish(engine_for(one), Chain(text[:150], 10)) for one in (coarse, model))
    error = np.linalg.norm(rough.steps.states - exact.steps.states) / np.linalg.norm(exact.steps.states)
    assert 0 < error < 0.08


def test_random_numbers_are_splitmix64():
    assert uniform(torch.tensor([0]), torch.tensor([1])).item() == (0xE220A8397B1DCDAF >> 11) / 2**53


def test_the_steps_of_a_long_text_grow_and_those_of_a_short_one_do_not(random_network, tokenizer):
    model = Model.borrow(random_network(num_hidden_layers=1, max_position_embeddings=8192), tokenizer, "float32")
    line = tokenizer.encode("Then we add one more to the total so far.\n")
    engine = Engine(model, Capture((0,)), Limits(384, 1, 600))
    chain = Chain([1, *line * (8000 // len(line))], 1, scored=False)
    (trace,) = finish(engine, chain)
    assert set(trace.step_lengths[1:25]) == {len(line)}
    assert len(trace.step_lengths) < 130
