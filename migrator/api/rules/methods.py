"""Methods of the objects that rows give. Their calls stay as they are written."""

from __future__ import annotations

from migrator.api.row import Gives, Row


def _methods(object_type: str, text: str, gives: Gives = "tensor", traits: str = "") -> list[Row]:
    result_type = object_type if gives == "object" else ""
    return [
        Row(f"{object_type}.{name}", gives=gives, traits=frozenset(traits.split()), object_type=result_type)
        for name in text.split()
    ]


METHODS = (
    *_methods("initializer", "__call__", traits="random records"),
    *_methods("initializer", "get_config", "host"),
    *_methods("template", "__call__", "nest", "calls variables scopes records"),
    *_methods("function", "__call__", "nest", "calls"),
    *_methods("tape", "gradient jacobian batch_jacobian", "nest"),
    *_methods("op_library", "*", "nest", "random"),  # Any of its ops may draw, so none is taken for a constant.
    *_methods("tape", "watch", "host"),
    *_methods("tensor_array", "write unstack scatter split identity", "object"),
    *_methods("tensor_array", "read stack gather concat size"),
    *_methods("normal", "log_prob prob cdf entropy mean mode stddev variance kl_divergence"),
    *_methods("categorical", "log_prob prob entropy mode kl_divergence"),
    *(
        Row(
            f"{distribution}.sample",
            params=("sample_shape", "seed", "name"),
            same_positions=1,
            rejected=frozenset({"seed"}),
            traits=frozenset({"random"}),
        )
        for distribution in ("normal", "categorical")
    ),
)
