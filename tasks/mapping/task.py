from contextsafe.contracts.base import Contract
from contextsafe.contracts.readings import Reading
from contextsafe.tasks.boundary.task import ReadBoundary
from contextsafe.tasks.engine.step import BoundaryStep, Step
from contextsafe.tasks.mapping.observe import observe


class MapBoundary(BoundaryStep):
    @property
    def name(self) -> str:
        return f"map:{self.checkpoint}"

    def requires(self) -> dict[str, Step]:
        return {"reading": self.clone(ReadBoundary)}

    def settings(self) -> dict[str, object]:
        return {
            "mapping": self.job.workspace.profiles.get(self.checkpoint),
            "glossary": self.job.workspace.glossary,
        }

    def compute(self) -> dict[str, Contract]:
        workspace = self.job.workspace
        reading = self.requires()["reading"].load(Reading)
        return {
            f"mapped/{self.checkpoint}.json": observe(
                reading, workspace.profiles.get(self.checkpoint), workspace.glossary
            )
        }
