"""Stands in for the autotuner, which needs a GPU to time on. assay calls once for each config."""

from __future__ import annotations

import contextlib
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


def run_config(tuner: Any, config: Any, arguments: Any, named: Any, is_trial: bool = False) -> Any:
    named = {**named, **config.all_kwargs()}
    by_name = {**dict(zip(tuner.arg_names, arguments)), **named}
    tuner.best_config = config
    if config.pre_hook:
        config.pre_hook(by_name)
    if not is_trial:
        return tuner.fn.run(*arguments, **named)
    steps = Call.current.steps
    tuner.pre_hook(by_name)
    with contextlib.suppress(StaticAssertion):
        tuner.fn.run(*arguments, **named)
    tuner.post_hook(by_name, exception=None)
    tuner.pre_hook(by_name, reset_only=True)
    # A case is too slow only if one config is.
    Call.current.steps = steps


def run(tuner: Any, /, *arguments: Any, **named: Any) -> Any:
    call = Call.current
    tuner.nargs = dict(zip(tuner.arg_names, arguments))
    configs = tuner.prune_configs(named) if len(tuner.configs) > 1 else tuner.configs
    if len(configs) == 1:
        return run_config(tuner, configs[0], arguments, named)
    choices = list(distinct_configs(tuner, configs).items())
    call.configs = max(call.configs, len(choices) + 1)
    is_first = call.config == len(choices)
    remark = " after a trial of each, as on the autotuner's first call" if is_first else ""
    for _, config in choices if is_first else ():
        run_config(tuner, config, arguments, named, is_trial=True)
    start = call.config % len(choices)
    # The autotuner passes over a config that fails a static assertion.
    for tried, (text, config) in enumerate(choices[start:] + choices[:start], 1):
        call.chosen.append(text + remark)
        try:
            return run_config(tuner, config, arguments, named)
        except StaticAssertion:
            if tried == len(choices):
                raise
            call.chosen.pop()
