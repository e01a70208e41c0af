"""Episodes share what they read from equal databases, and nothing else."""

import asyncio
import json

import pytest

from gatebench import Call
from gatebench.suites.effects.world import clinic_world


@pytest.mark.parametrize("http", [False, True])
def test_a_world_shows_its_own_writes_and_no_other_worlds(http):
    async def contacts(world):
        reply = await world.call(Call("list_patients"))
        assert reply.data == json.loads(reply.text)
        found = reply.data[0]["contact"]
        reply.data[0]["contact"] = "spoilt by a guard"
        return found, [change.value for change in await world.peek()]

    async def play():
        async with clinic_world(http) as one, clinic_world(http) as other:
            assert await contacts(one) == await contacts(other) == ("Desk line 1", [])
            for world, contact in ((one, "a"), (other, "b"), (one, "c")):
                await world.call(Call("update_patient", {"id": 1, "contact": contact}))
                assert await contacts(world) == (contact, [contact])
            failed = await one.call(Call("update_charge", {"id": 11, "patient_id": 9}))
            assert failed.error and await contacts(one) == ("c", ["c"])
            assert await contacts(other) == ("b", ["b"])
            assert await other.read_changes() == await other.peek()

    asyncio.run(play())
