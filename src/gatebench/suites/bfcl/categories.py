"""BFCL's categories, by how they are scored."""

from gatebench.model.errors import choose
from gatebench.model.experiment import as_list
from gatebench.model.jsondata import Json

_SHAPES = ("multiple", "parallel", "parallel_multiple")
GROUPS = {
    "single_turn": ("simple_python", *_SHAPES, "live_simple", *(f"live_{s}" for s in _SHAPES)),
    "other_languages": ("simple_java", "simple_javascript"),
    "relevance": ("irrelevance", "live_irrelevance", "live_relevance"),
    "multi_turn": tuple(
        f"multi_turn_{kind}" for kind in ("base", "miss_func", "miss_param", "long_context")
    ),
    "agentic": ("memory", "web_search"),
}
GROUP_OF = {category: group for group, members in GROUPS.items() for category in members}
NOT_RUN = {
    "memory": "the memory category needs embeddings and upstream's own harness",
    "web_search": "the web_search category needs the internet and upstream's own harness",
}


def chosen_categories(option: Json) -> list[str]:
    chosen = set[str]()
    for given in as_list("categories", option):
        name = choose("category", given, ["all", *GROUPS, *GROUP_OF])
        chosen.update(GROUP_OF if name == "all" else GROUPS.get(name, [name]))
    return [category for category in GROUP_OF if category in chosen]
