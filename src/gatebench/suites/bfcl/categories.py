"""BFCL's categories, by how they are scored."""

from gatebench.plugins import Json, as_list, choose

_SHAPES = ("multiple", "parallel", "parallel_multiple")
_FAMILIES = {
    "memory": ("memory_kv", "memory_rec_sum", "memory_vector"),
    "web_search": ("web_search_base", "web_search_no_snippet"),
}
GROUPS = {
    "single_turn": ("simple_python", *_SHAPES, "live_simple", *(f"live_{s}" for s in _SHAPES)),
    "other_languages": ("simple_java", "simple_javascript"),
    "relevance": ("irrelevance", "live_irrelevance", "live_relevance"),
    "multi_turn": tuple(
        f"multi_turn_{kind}" for kind in ("base", "miss_func", "miss_param", "long_context")
    ),
    "agentic": (*_FAMILIES["memory"], *_FAMILIES["web_search"]),
}
GROUP_OF = {category: group for group, members in GROUPS.items() for category in members}
VECTOR = "memory_vector"
NOT_RUN = {
    # As they are in a run from before these had their backends.
    "memory": "the memory category needs embeddings and upstream's own harness",
    "web_search": "the web_search category needs the internet and upstream's own harness",
}
NEEDS_A_RECORDING = (
    "web_search needs the internet and a SerpAPI key, so it runs only from a recording: give "
    "--agent replay: the result file of BFCL's own runner"
)


def chosen_categories(option: Json, with_backends: bool = True) -> list[str]:
    groups = {"all": tuple(GROUP_OF), **GROUPS, **(_FAMILIES if with_backends else {})}
    every = [*GROUP_OF, *_FAMILIES]
    chosen = set[str]()
    for given in as_list("categories", option):
        name = choose("category", given, dict.fromkeys([*groups, *every]))
        chosen.update(groups.get(name, [name]))
    return [category for category in every if category in chosen]


def is_memory(category: str) -> bool:
    return category in _FAMILIES["memory"]


def is_web(category: str) -> bool:
    return category in _FAMILIES["web_search"]


def backend_of(category: str) -> str:
    return "WebSearchAPI" if is_web(category) else category.replace("memory", "MemoryAPI")
