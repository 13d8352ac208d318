"""Rows for losses, metrics and summaries."""

from __future__ import annotations

from dataclasses import replace

from migrator.api.library.rows import members, same_names, supplied
from migrator.api.row import Row

_LOSSES = """absolute_difference compute_weighted_loss cosine_distance hinge_loss huber_loss log_loss
    mean_pairwise_squared_error mean_squared_error sigmoid_cross_entropy softmax_cross_entropy
    sparse_softmax_cross_entropy"""
_METRICS = """accuracy auc false_negatives false_positives mean mean_absolute_error mean_iou mean_squared_error
    mean_per_class_accuracy percentage_below precision recall root_mean_squared_error true_negatives true_positives"""
_SUMMARIES = "scalar histogram image audio text"
_PENALTIES = "scopes records reads:regularization_losses"
_GRAPH = frozenset({"graph", "graph_def", "session"})

ROWS = (
    *(supplied(f"losses.{name}", traits="records adds:losses") for name in _LOSSES.split()),
    supplied("losses.add_loss", traits="records adds:losses", gives="host"),
    supplied("losses.Reduction", gives="value"),
    # Here `loss_collection` is read, not added to.
    replace(
        supplied("losses.get_losses", gives="nest"),
        traits=frozenset({"scopes", "records", "reads:losses"}),
        rejected=frozenset({"loss_collection"}),
    ),
    supplied("losses.get_regularization_losses", traits=_PENALTIES, gives="nest"),
    supplied("losses.get_regularization_loss", traits=_PENALTIES),
    supplied("losses.get_total_loss", traits=f"{_PENALTIES} reads:losses"),
    *(
        supplied(f"metrics.{name}", f"{name}_metric", traits="variables scopes records postpones", gives="nest")
        for name in _METRICS.split()
    ),
    *(
        supplied(f"summary.{name}", f"{name}_summary", traits="scopes records adds:summaries")
        for name in _SUMMARIES.split()
    ),
    supplied(
        "python.training.moving_averages.assign_moving_average",
        params="variable value decay zero_debias name",
        traits="variables scopes records postpones",
    ),
    supplied("summary.merge", "merge_summaries", traits="adds:merged"),
    supplied("summary.merge_all", "merge_all_summaries", traits="scopes records reads:summaries"),
    replace(supplied("summary.FileWriter", traits="effect", makes="writer"), same_positions=1, dropped=_GRAPH),
    *members("writer", "*", "host", "effect"),
    Row("writer.add_graph", "", "host", ("graph", "global_step", "graph_def"), same_positions=0, dropped=_GRAPH),
    *(supplied(name, gives="host") for name in ("Summary", "HistogramProto", "Event")),
)

ALIASES = same_names(
    "contrib.slim.losses", "losses", "add_loss get_losses get_regularization_losses get_total_loss"
) | same_names("contrib.losses", "losses", "add_loss get_losses get_regularization_losses get_total_loss")
