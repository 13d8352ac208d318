"""Hooks that feed a monitored loop's step, or take a step of their own."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from migrator.support.general.model import BuilderModule
from migrator.support.hints import Nest
from migrator.support.library.estimator.hooks import Hook, HookArgs, HookContext


class FeedHook(Hook):
    def __init__(self, feed_fn: Callable[[], Mapping]) -> None:
        self.feed_fn = feed_fn

    def before_run(self, run_context: HookContext) -> HookArgs:
        return HookArgs(None, self.feed_fn())


class FinalHook(Hook):
    """Computes `final_ops` after the last step, into `final_ops_values`."""

    def __init__(self, final_ops: Nest, feed: Mapping | None = None) -> None:
        self._outputs, self._feed = final_ops, feed
        self.final_ops_values: Nest = None

    def end(self, session: None) -> None:
        self.final_ops_values = BuilderModule.latest.compute(self._outputs, self._feed)
