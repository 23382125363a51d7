"""assay.nn's bags give what torch.nn's give."""

import copy
import pickle

import assay.nn
import pytest
import torch
from torch import nn
from torch.nn.utils import prune
from torch.testing import assert_close
from torch.utils.checkpoint import checkpoint

INDICES, OFFSETS = torch.tensor([1, 2, 2, 0, 4, 2]), torch.tensor([0, 3, 3])


def twins(module, **options):
    return module, assay.nn.swap(copy.deepcopy(module), **options)


def bag_list(**options):
    return nn.ModuleList(nn.EmbeddingBag(5 + t, 4 * (t + 1), **options) for t in range(3))


def batch():
    return [INDICES, INDICES.flip(0), INDICES.view(3, 2)], [OFFSETS, OFFSETS.clamp(max=1), None]


def looped(bags, *arguments):
    return torch.cat([bag(*each) for bag, *each in zip(bags, *arguments, strict=True)], 1)


def with_gradients(module, output):
    output.square().sum().backward()
    return output, [(x, x.grad.layout, x.grad.to_dense()) for x in module.parameters()]


def assert_same(got, expected):
    assert_close(got[0], expected[0])
    for (*ours, layout, grad), (*theirs, their_layout, their_grad) in zip(
        got[1], expected[1], strict=True
    ):
        assert layout == their_layout
        assert_close((ours, grad), (theirs, their_grad))


OPTIONS = [
    {},
    {"mode": "sum"},
    {"mode": "max"},
    {"sparse": True},
    {"padding_idx": -3},
    {"max_norm": 1.0},
]


@pytest.mark.parametrize("options", [*OPTIONS, {"include_last_offset": True}], ids=str)
def test_a_bag(options):
    theirs, ours = twins(nn.EmbeddingBag(5, 4, **options))
    assert type(ours) is assay.nn.EmbeddingBag
    offsets = torch.tensor([0, 3, 3, 6])
    assert_same(*(with_gradients(bag, bag(INDICES, offsets)) for bag in (ours, theirs)))
    assert_close(ours(INDICES.view(2, 3)), theirs(INDICES.view(2, 3)))


@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize("joined", [False, True])
def test_a_list(options, joined):
    theirs, ours = twins(bag_list(**options))
    arguments = batch()
    if joined:
        indices = torch.cat([each.flatten() for each in arguments[0]])
        arguments = indices, torch.tensor([0, 3, 3, 6, 7, 7, 12, 14, 16, 18])
    expected = with_gradients(theirs, looped(theirs, *batch()))
    assert_same(with_gradients(ours, ours(*arguments)), expected)


def test_a_dict_with_weights_for_one_of_its_bags():
    theirs, ours = twins(nn.ModuleDict(dict(zip("ba", bag_list(mode="sum"), strict=False))))
    weights = torch.randn(6)
    got = ours({"a": INDICES, "b": INDICES.view(3, 2)}, {"a": OFFSETS}, {"a": weights})
    expected = [theirs["b"](INDICES.view(3, 2)), theirs["a"](INDICES, OFFSETS, weights)]
    assert_close(got, torch.cat(expected, 1))


def test_swap_keeps_parameters_hooks_and_the_state_dict():
    class Custom(nn.EmbeddingBag):
        pass

    model = nn.ModuleDict({"bags": bag_list(), "own": Custom(2, 2), "norm": nn.RMSNorm(2)})
    before, seen = model.state_dict(keep_vars=True), []
    model["bags"][0].register_forward_hook(lambda *_: seen.append(1))
    assert assay.nn.swap(model, bits=8).eval() is model
    after = model.state_dict(keep_vars=True)
    assert [(k, id(x)) for k, x in after.items()] == [(k, id(x)) for k, x in before.items()]
    assert [type(x) for x in model.values()] == [
        assay.nn.EmbeddingBagList,
        Custom,
        assay.nn.RMSNorm,
    ]
    model["bags"][0](INDICES, OFFSETS)
    assert seen == [1]


@pytest.mark.parametrize(("bits", "tolerance"), [(8, 0.05), (4, 0.5), (2, 2)])
def test_only_eval_mode_is_quantised_and_follows_a_loaded_state(bits, tolerance):
    theirs, ours = twins(bag_list(), bits=bits)
    assert_close(ours(*batch()), looped(theirs, *batch()))
    theirs = bag_list()
    ours.eval().load_state_dict(theirs.state_dict())
    assert 0 < (ours(*batch()) - looped(theirs, *batch())).abs().max() < tolerance
    assert_close(looped(ours, *batch()), ours(*batch()))


def test_a_collection_runs_the_hooks_of_its_bags():
    runs = twins(bag_list())
    for bags in runs:
        prune.l1_unstructured(bags[0], "weight", 0.5)
        bags[0].weight_orig.detach().mul_(10)
    theirs, ours = runs
    assert_same(
        with_gradients(ours, ours(*batch())), with_gradients(theirs, looped(theirs, *batch()))
    )
    for kind in ("forward", "full_backward", "full_backward_pre"):
        bags, seen = assay.nn.swap(bag_list(mode="sum")), []
        getattr(bags[1], f"register_{kind}_hook")(lambda *_, seen=seen: seen.append(1))
        weights = [torch.ones(x.shape, requires_grad=True) for x in batch()[0]]
        bags(*batch(), weights).sum().backward()
        assert seen == [1]


def through_a_tied_layer(bag, table):
    head = nn.Linear(4, 5, bias=False)
    head.weight = bag.weight
    head.load_state_dict({"weight": table})
    return bag


def by_assignment(bag, table):
    bag.weight = nn.Parameter(table)
    return bag


def before_a_copy(bag, table):
    bag.weight.detach().copy_(table)
    return pickle.loads(pickle.dumps(bag))


def from_the_meta_device(_, table):
    bag = assay.nn.EmbeddingBag(5, 4, bits=8, device="meta").eval().to_empty(device="cpu")
    return through_a_tied_layer(bag, table)


@pytest.mark.parametrize(
    "change",
    [
        through_a_tied_layer,
        by_assignment,
        before_a_copy,
        from_the_meta_device,
        lambda bag, table: by_assignment(bag, table).eval().type(torch.float32),
        lambda bag, table: lambda *x: torch.func.functional_call(bag, {"weight": table}, x),
    ],
)
def test_the_quantised_copy_follows_its_table(change):
    bag, other = (
        assay.nn.swap(nn.EmbeddingBag.from_pretrained(torch.randn(5, 4)), bits=8).eval()
        for _ in range(2)
    )
    assert_close(change(bag, other.weight.detach())(INDICES, OFFSETS), other(INDICES, OFFSETS))


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.inference_mode])
def test_an_unchanged_table_is_quantised_once(mode):
    with mode():
        bag = assay.nn.EmbeddingBag(5, 4, bits=8).eval()
        packed = bag.packed
        bag(INDICES, OFFSETS)
    assert bag.packed is packed


def test_vmap_runs_an_ensemble_of_quantised_bags():
    bags = [assay.nn.EmbeddingBag(5, 4, bits=8).eval() for _ in range(2)]
    pooled = torch.vmap(lambda x: torch.func.functional_call(bags[0], x, (INDICES, OFFSETS)))
    expected = torch.stack([bag(INDICES, OFFSETS) for bag in bags])
    assert_close(pooled(torch.func.stack_module_state(bags)), expected)


def test_skip_init_makes_a_bag():
    assert nn.utils.skip_init(assay.nn.EmbeddingBag, 5, 4, bits=8).weight.is_cpu


@pytest.mark.parametrize(
    "replace",
    [
        lambda bags: prune.identity(bags[0], "weight"),
        lambda bags: bags.load_state_dict(bag_list().state_dict(), assign=True),
    ],
)
def test_a_fused_optimiser_refuses_a_table_that_is_not_its_own(replace):
    bags = assay.nn.swap(bag_list())
    assay.nn.FusedOptimizer(bags, lr=1)
    replace(bags)
    with pytest.raises(RuntimeError, match="not the one that its FusedOptimizer was made with"):
        bags(*batch())


def removed(bags, optimizer):
    optimizer.remove()
    return bags


@pytest.mark.parametrize("freed", [removed, lambda bags, _: copy.deepcopy(bags)])
def test_a_table_without_its_optimiser_gets_a_gradient_and_takes_no_step(freed):
    bags = assay.nn.swap(bag_list())
    bags = freed(bags, assay.nn.FusedOptimizer(bags, lr=1))
    before = copy.deepcopy(bags.state_dict())
    bags(*batch()).sum().backward()
    assert_close(bags.state_dict(), before, rtol=0, atol=0)
    assert all(bag.weight.grad is not None for bag in bags)


def test_asking_for_another_gradient_takes_no_step():
    bag = assay.nn.EmbeddingBag(5, 4, mode="sum")
    assay.nn.FusedOptimizer(bag, lr=1)
    before, factors = bag.weight.clone(), torch.ones(len(INDICES), requires_grad=True)
    (gradient,) = torch.autograd.grad(bag(INDICES, OFFSETS, factors).sum(), factors)
    assert_close(gradient, before[INDICES].sum(1))
    with pytest.raises(RuntimeError, match="remove"):
        torch.autograd.grad(bag(INDICES, OFFSETS).sum(), bag.weight)
    assert_close(bag.weight, before, rtol=0, atol=0)


def test_the_whole_backward_pass_sees_the_table_before_its_step():
    theirs, ours = twins(nn.EmbeddingBag(5, 4, mode="sum"))
    runs = [
        (theirs, torch.optim.SGD(theirs.parameters(), 0.1)),
        (ours, assay.nn.FusedOptimizer(ours, lr=0.1)),
    ]
    results = []
    for bag, optimizer in runs:
        factors = torch.ones(len(INDICES), requires_grad=True)

        def part(factors, bag=bag):
            return bag(INDICES, OFFSETS, factors).square().sum()

        sum(checkpoint(part, factors * k, use_reentrant=False) for k in (1, 2)).backward()
        optimizer.step()
        results.append((bag.weight, factors.grad))
    assert_close(*results)


def test_the_state_of_another_optimiser_is_refused():
    bags = assay.nn.swap(bag_list())
    states = {
        "another optimiser": torch.optim.Adagrad(bags.parameters()).state_dict(),
        "the kind 'sgd'": assay.nn.FusedOptimizer(bags, lr=1).state_dict(),
    }
    optimizer = assay.nn.FusedOptimizer(bags, "adagrad", lr=1)
    for message, state in states.items():
        with pytest.raises(ValueError, match=message):
            optimizer.load_state_dict(state)


def test_a_collection_names_the_bag_of_a_bad_index():
    bags = assay.nn.swap(nn.ModuleDict({name: nn.EmbeddingBag(5, 4) for name in ("a", "b")}))
    indices = {"a": torch.tensor([[0, 1]]), "b": torch.tensor([[0, 7]])}
    with pytest.raises((IndexError, RuntimeError), match=r"bag b: .*indices\[(0,)?1\] = 7"):
        bags(indices)


def test_a_model_that_is_pickled_with_its_optimiser_trains_on():
    bags = assay.nn.swap(bag_list())
    optimizer = assay.nn.FusedOptimizer(bags, "adagrad", lr=1)
    bags(*batch()).sum().backward()
    restored, _ = pickle.loads(pickle.dumps((bags, optimizer)))
    for each in (bags, restored):
        each(*batch()).sum().backward()
    assert_close(restored.state_dict(), bags.state_dict(), rtol=0, atol=0)


@pytest.mark.parametrize("call", [lambda bags, *x: bags(*x), looped], ids=["batched", "looped"])
@pytest.mark.parametrize("kind", ["sgd", "adagrad"])
def test_fused_training_follows_pytorch_and_a_scheduler(kind, call):
    theirs, ours = twins(bag_list(mode="sum"))
    plain = torch.optim.SGD if kind == "sgd" else lambda *x: torch.optim.Adagrad(*x, eps=1e-8)
    runs = [
        (theirs, plain(theirs.parameters(), 0.01), looped),
        (ours, assay.nn.FusedOptimizer(ours, kind, lr=0.01), call),
    ]
    factors, gradients = [torch.rand(each.shape) for each in batch()[0]], []
    for bags, optimizer, forward in runs:
        scheduler = torch.optim.lr_scheduler.StepLR(optimizer, 1, 0.5)
        weights = [each.clone().requires_grad_() for each in factors]
        for _ in range(3):
            optimizer.zero_grad()
            forward(bags, *batch(), weights).square().sum().backward()
            optimizer.step()
            scheduler.step()
        gradients.append([each.grad for each in weights])
    assert_close(ours.state_dict(), theirs.state_dict())
    assert_close(*gradients)
    assert all(table.grad is None for table in ours.parameters())


def test_the_state_of_16_bit_tables_survives_a_checkpoint():
    bags = assay.nn.swap(bag_list().bfloat16())
    first = assay.nn.FusedOptimizer(bags, "rowwise_adagrad", lr=0.1)
    bags(*batch()).square().sum().backward()
    second = assay.nn.FusedOptimizer(bags, "rowwise_adagrad", lr=1)
    second.load_state_dict(first.state_dict())
    assert second.param_groups[0]["kind"] == "rowwise_adagrad"
    assert_close(second.state_dict()["state"], first.state_dict()["state"], rtol=0, atol=0)


@pytest.mark.parametrize("bits", [None, 4])
def test_a_list_compiles_into_one_graph(bits):
    bags = assay.nn.swap(bag_list(), bits=bits).eval()
    torch.compiler.reset()
    compiled = torch.compile(lambda *x: bags(*x), backend="aot_eager", fullgraph=True)
    assert_close(compiled(*batch()), bags(*batch()))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda bags: bags([INDICES] * 3, [OFFSETS, OFFSETS + 1, OFFSETS]),
            r"bag \d: .*offsets\[0\] = ",
        ),
        (lambda bags: bags([INDICES] * 3, [OFFSETS, OFFSETS[:2], OFFSETS]), "batch sizes"),
        (lambda bags: bags([INDICES] * 2, [OFFSETS] * 2), "2 entries, but there are 3 bags"),
        (lambda bags: bags([INDICES + 1] * 3, [OFFSETS] * 3), "5 is out of range"),
        (lambda bags: bags([INDICES, INDICES > 0, INDICES], [OFFSETS] * 3), "bag 1: .* dtype bool"),
        (
            lambda _: assay.nn.swap(bag_list(mode="sum", padding_idx=0))(
                INDICES, torch.tensor([0, 3, 3, 6]), torch.ones(9)
            ),
            r"per_sample_weights has the shape \[9\]",
        ),
        (
            lambda bags: assay.nn.EmbeddingBagDict({"a": bags[0]})(
                {"a": INDICES}, {"a": OFFSETS}, {"A": torch.ones(6)}
            ),
            "per_sample_weights has the key 'A'",
        ),
        (
            lambda bags: assay.nn.FusedOptimizer(bags, lr=1).add_param_group({"params": []}),
            "trains only its tables",
        ),
        (lambda bags: assay.nn.swap(bags, bits=3), "bits is 3"),
        (lambda _: assay.nn.swap(bag_list(mode="max"), bits=8), '0 cannot .* mode="max"'),
        (lambda _: assay.nn.EmbeddingBag(2, 3, bits=4), "no multiple of 2"),
        (lambda _: assay.nn.FusedOptimizer(bag_list(), lr=1), "Call assay.nn.swap"),
        (lambda bags: assay.nn.FusedOptimizer(bags, "adam", lr=1), "kind is 'adam'"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises((ValueError, RuntimeError), match=message):
        call(assay.nn.swap(bag_list()))
