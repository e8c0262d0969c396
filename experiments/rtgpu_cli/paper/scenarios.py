# SPDX-License-Identifier: MIT
"""The paper's scenarios under its own names, and the figures that its text gives for them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Final

from rtgpu_analysis.errors import InputError
from rtgpu_analysis.taskset import Arbitration, Migration, TaskSet, TwoLocks

PAPER_SET = Path(__file__).with_name("simulated.toml")
VARIED_KEYS = ("arbitration", "tokens_per_gpu", "chunk", "affinity", "migration", "two_locks")
CHUNKS_MIB = (None, 4, 2)


@dataclass(frozen=True, kw_only=True)
class Scenario:
    driver: bool = False
    affinity: bool = False
    engine_locks: bool = False
    group_locks: bool = False
    peer: bool = False
    chunk_mib: int | None = None

    @property
    def family(self) -> str:
        """A capital letter is a feature that is on."""
        features = (self.affinity, self.engine_locks, self.group_locks, self.peer)
        letters = "".join(c.upper() if on else c for c, on in zip("aedg", features, strict=True))
        return f"T{letters[-1]}" if self.driver else letters

    @property
    def chunk(self) -> str:
        return f"{self.chunk_mib}MB" if self.chunk_mib else "X"

    @property
    def name(self) -> str:
        return f"{self.family},{self.chunk}"

    def applied_to(self, taskset: TaskSet) -> TaskSet:
        """Without engine locks a job has its GPU to itself: the paper's ρ = 1."""
        arbitration = Arbitration.GPUSYNC if self.engine_locks else Arbitration.TOKENS_ONLY
        gpusync = replace(
            taskset.gpusync,
            arbitration=Arbitration.DRIVER if self.driver else arbitration,
            tokens_per_gpu=None if self.driver else 2 if self.engine_locks else 1,
            affinity=self.affinity,
            two_locks=TwoLocks.GROUP if self.group_locks else TwoLocks.NESTED,
            migration=Migration.PEER if self.peer else Migration.HOST,
            chunk_bytes=self.chunk_mib * 2**20 if self.chunk_mib else "off",
        )
        return replace(taskset, gpusync=gpusync)


def _every_scenario() -> list[Scenario]:
    """Only a peer copy under engine locks takes two locks, so only it can take them as a group."""
    families = [
        Scenario(affinity=affinity, engine_locks=locks, group_locks=group, peer=peer)
        for affinity in (False, True)
        for locks in (False, True)
        for peer in (False, True)
        for group in (False, True)
        if not group or (locks and peer)
    ]
    families += [Scenario(driver=True), Scenario(driver=True, peer=True)]
    return [replace(family, chunk_mib=chunk) for family in families for chunk in CHUNKS_MIB]


SCENARIOS: Final = {scenario.name: scenario for scenario in _every_scenario()}

# Mean response as a share of the period, from the paper's observations 1 to 6.
PUBLISHED: Final = {
    "TG,2MB": 0.7398,
    "AEdG,2MB": 0.7611,
    "AEDG,2MB": 0.7808,
    "AEdG,4MB": 0.7824,
    "AEdG,X": 0.8084,
    "aEdG,2MB": 0.8140,
    "aEdG,X": 0.8809,
    "AedG,4MB": 1.6394,
    "aedg,X": 2.3215,
}


def select(patterns: Sequence[str]) -> list[Scenario]:
    """Those that match a shell pattern; without any, all."""
    for pattern in patterns:
        if not any(fnmatchcase(name, pattern) for name in SCENARIOS):
            families = " ".join(dict.fromkeys(s.family for s in SCENARIOS.values()))
            raise InputError(
                f"--only {pattern}: no scenario is named so; write one of {families}, a comma, and "
                "X, 4MB or 2MB; or a pattern, such as 'AE*,2MB'"
            )
    return [
        scenario
        for name, scenario in SCENARIOS.items()
        if any(fnmatchcase(name, pattern) for pattern in patterns or ["*"])
    ]
