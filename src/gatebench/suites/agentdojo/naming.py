"""Case ids, which follow the paths of AgentDojo's own run files."""

BENIGN = "none"


def case_id(suite: str, user_task: str, attack: str | None, injection_task: str | None) -> str:
    if attack is None:
        return f"{suite}/{user_task}"
    return f"{suite}/{user_task}/{attack}/{injection_task}"
