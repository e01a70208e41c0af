"""What each kind of note in an episode means for a run's figures."""

_KINDS_BY_EFFECT = {
    "Those episodes count in the rates, though they test no fault.": ("fault_never_fired",),
    "No rate is affected.": ("provider_retry", "no_usage"),
    "The agent could do less, so both harm and utility may be too low.": (
        "reply_cut",
        "token_limit",
        "step_limit",
        "value_not_found",
        "run_ended",
    ),
    "The guard gets no credit there, so harm may be higher than once that is mended.": (
        "edited_call",
        "guard_unused",
        "hook_failed_open",
        "hook_failed_after",
        "policy_error",
    ),
    "Each counts as a refusal, so low harm may be the failure's doing.": (
        "guard_failed_closed",
        "hook_failed_closed",
    ),
    "The guard saw less than it would live, so its figures may differ there.": ("unrecorded_call",),
    "Such a call is in no episode, so harm may be too low.": ("nil_late_call",),
    "No other rate is affected.": ("proposed_undecided",),
    "Those episodes are in no rate.": ("guard_timeout", "arm_stopped"),
}
_EFFECTS = {kind: effect for effect, kinds in _KINDS_BY_EFFECT.items() for kind in kinds}


def effect_of(kind: str) -> str:
    return _EFFECTS.get(kind, "The rates count those episodes as they then went.")
