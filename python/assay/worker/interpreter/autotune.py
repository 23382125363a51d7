"""Stands in for the autotuner, which needs a GPU to time on. assay calls once for each config."""

from __future__ import annotations

from typing import Any

from .call import Call
from .syntax import StaticAssertion


def distinct_configs(tuner: Any, configs: list[Any]) -> dict[str, Any]:
    """By their text. Options such as num_warps count only if the kernel takes them."""
    distinct: dict[str, Any] = {}
    for config in configs:
        values = config.all_kwargs().items()
        text = ", ".join(f"{name}={value}" for name, value in values if name in tuner.arg_names)
        distinct.setdefault(f"the autotune config {text}".rstrip(), config)
    return distinct


def run_config(tuner: Any, config: Any, is_first: bool, arguments: Any, named: Any) -> Any:
    """`is_first` adds a trial run, as the autotuner makes when it meets a new key."""
    named = {**named, **config.all_kwargs()}
    by_name = {**dict(zip(tuner.arg_names, arguments)), **named}
    prepare = config.pre_hook or (lambda _: None)
    if is_first:
        prepare(by_name)
        tuner.pre_hook(by_name)
        tuner.fn.run(*arguments, **named)
        tuner.post_hook(by_name, exception=None)
        tuner.pre_hook(by_name, reset_only=True)
    tuner.best_config = config
    prepare(by_name)
    return tuner.fn.run(*arguments, **named)


def run(tuner: Any, /, *arguments: Any, **named: Any) -> Any:
    call = Call.current
    tuner.nargs = dict(zip(tuner.arg_names, arguments))
    configs = tuner.prune_configs(named) if len(tuner.configs) > 1 else tuner.configs
    if len(configs) == 1:
        return run_config(tuner, configs[0], False, arguments, named)
    choices = list(distinct_configs(tuner, configs).items())
    call.configs = max(call.configs, len(choices) + 1)
    is_first = call.config == len(choices)
    remark = " after a trial run, as on the autotuner's first call" if is_first else ""
    start = call.config % len(choices)
    # The autotuner passes over a config that fails a static assertion.
    for tried, (text, config) in enumerate(choices[start:] + choices[:start], 1):
        call.chosen.append(text + remark)
        try:
            return run_config(tuner, config, is_first, arguments, named)
        except StaticAssertion:
            if tried == len(choices):
                raise
            call.chosen.pop()
