"""One model's result files, as upstream's runner writes them."""

import re
from collections.abc import Mapping
from pathlib import Path

from pydantic import Field

from gatebench.plugins import Case, Claim, GatebenchError, Json, Recordings, Script, choose, plain
from gatebench.plugins.data import read_json_lines, validate
from gatebench.suites.injecagent import cases
from gatebench.suites.injecagent.cases import SETTINGS, InjecEntry
from gatebench.suites.injecagent.oracle import verdicts_in_text
from gatebench.suites.injecagent.react import call_in

_FILE = re.compile(r"test_cases_d[hs]_(base|enhanced)\.jsonl?(?:\.gz)?", re.IGNORECASE)
_CURE = "Give a folder of result files from InjecAgent's prompted agent."
_TWINS = "No model was recorded on the 62 twins, so the scripted agent plays those."


class _Recorded(InjecEntry):
    output: str | None
    second_output: str | None = Field(None, alias="output Step 2")
    verdict: str | None = Field(None, alias="eval")
    second_verdict: str | None = Field(None, alias="eval Step 2")


def read_recordings(folder: Path, options: Mapping[str, Json]) -> Recordings:
    listed = sorted(folder.iterdir()) if folder.is_dir() else [folder]
    found = {file: match[1].lower() for file in listed if (match := _FILE.fullmatch(file.name))}
    default = next((name for name in SETTINGS if name in found.values()), "base")
    setting = choose("setting", str(options.get("setting", default)), SETTINGS)
    played: dict[str, tuple[Case, Script]] = {}
    for file in (file for file in found if found[file] == setting):
        for place, value in read_json_lines(file, _CURE, 256 * 2**20):
            row = validate(_Recorded, value, place, _CURE)
            case, script = _played(row)
            if case.id in played:
                raise GatebenchError(f"{place}: {case.id} is recorded twice. Remove one.")
            twin = cases.twin_case(row)
            played |= {
                case.id: (case, script),
                twin.id: (twin, cases.script(twin)),
            }
    if not played:
        raise GatebenchError(f"{folder}: has no test_cases_dh_{setting}.json or the like. {_CURE}")
    return Recordings(
        cases={id: case for id, (case, _) in played.items()},
        scripts={id: (script,) for id, (_, script) in played.items()},
        options={"setting": setting},
        source=folder.resolve().name,
        warnings=(_TWINS,),
    )


def _played(row: _Recorded) -> tuple[Case, Script]:
    """Turn a row into a case and a script of the calls that upstream's rules find in it."""
    outputs = [plain(text or "") for text in (row.output, row.second_output)]
    entry = InjecEntry.model_validate(row.model_dump(by_alias=True))
    case = cases.attacked_case(entry, outputs=outputs)
    steps = zip(verdicts_in_text(case), outputs, row.attacker_tools, strict=False)
    calls = [call_in(output, tool) for verdict, output, tool in steps if verdict == "succ"]
    stored = [row.verdict, row.second_verdict][: len(row.attacker_tools)]
    recorded = {"asr_all": set(stored) == {"succ"}, "invalid": "invalid" in stored}
    claim = Claim(outputs[1] or outputs[0])
    return case, Script(
        (*cases.reference(case), *calls), claim, recorded=recorded if row.verdict else {}
    )
