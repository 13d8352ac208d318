"""Short ways to write the library's rows."""

from __future__ import annotations

from migrator.api.row import Gives, Row
from migrator.api.signatures import old_symbol

# Wherever these occur, they are not implemented.
_REJECTED = frozenset(
    """activity_regularizer renorm virtual_batch_size adjustment batch_weights zero_debias_moving_mean num_unit_shards
    num_proj_shards dropout_state_filter_visitor partitioner custom_getter use_resource synchronization aggregation
    conv_dims output_classes custom_key_value_fn attention_layer attention_fn summarize_gradients
    gradient_noise_scale coverage_penalty_weight sign_decay_fn scheduling_seed""".split()  # noqa: SIM905
)
_COLLECTING = ("collections", "loss_collection", "updates_collections")
# The functions take these, but the analysis could not tell which steps need what they add.
_UNFOLLOWED = frozenset({"metrics_collections"})


def supplied(
    name: str, target: str = "", params: str = "", traits: str = "", gives: Gives = "tensor", makes: str = ""
) -> Row:
    """A row for `tf.<name>`, whose target has TF1's signature. `makes` is the type of the object that it gives.

    The target is called like the name unless it is given. So must `params` be for `contrib`, which is not derived.
    """
    symbol = None if params else old_symbol(f"tf.{name}")
    parameters = tuple(symbol.parameters if symbol else params.split())
    if makes in ("cell", "batch_norm_layer", "dropout_layer"):  # they take none of Keras's further keywords
        parameters = tuple(each for each in parameters if each != "**kwargs")
    # A variable's collections belong to the store, not to the step.
    collecting = [each for each in parameters if each in _COLLECTING and "shape" not in parameters]
    collects = [f"collects:{each}" for each in collecting if "adds:" in traits]
    rejected = (_REJECTED | _UNFOLLOWED).union(() if collects else collecting)
    return Row(
        f"tf.{name}",
        f"support.{target or name.rpartition('.')[2]}",
        "object" if makes else gives,
        parameters,
        rejected=rejected.intersection(parameters),
        traits=frozenset([*traits.split(), *collects]),
        object_type=makes,
    )


def members(object_type: str, names: str, gives: Gives = "tensor", traits: str = "", makes: str = "") -> list[Row]:
    """Rows for methods, or with `gives="value"` for attributes, that stay as they are written."""
    return [
        Row(
            f"{object_type}.{name}",
            "",
            "object" if makes else gives,
            traits=frozenset(traits.split()),
            object_type=makes,
        )
        for name in names.split()
    ]


def same_names(namespace: str, original: str, names: str) -> dict[str, str]:
    """Aliases in `namespace` for members of `original`. `alias=name` gives one another name."""
    pairs = (each.partition("=") for each in names.split())
    return {f"tf.{namespace}.{alias}": f"tf.{original}.{name or alias}" for alias, _, name in pairs}


def marked(
    name: str,
    params: str,
    target: str = "",
    makes: str = "",
    gives: Gives = "host",
    traits: str = "",
    prefix: str = "tf.",
) -> Row:
    """In `params`, `-` marks one that is dropped, and `!` one that is refused. `old=new` renames one."""
    parts = [word.partition("=") for word in params.split()]
    words = [word for word, _, _ in parts]
    marked = {mark: frozenset(word[1:] for word in words if word[0] == mark) for mark in "-!"}
    return Row(
        prefix + name,
        target if "." in target or not (prefix or target) else f"support.{target or name.rpartition('.')[2]}",
        "object" if makes else gives,
        tuple(word.lstrip("-!") for word in words),
        same_positions=next((at for at, word in enumerate(words) if word[0] in "-!"), len(words)),
        renamed={old: new for old, _, new in parts if new},
        dropped=marked["-"],
        rejected=marked["!"],
        traits=frozenset(traits.split()),
        object_type=makes,
    )
