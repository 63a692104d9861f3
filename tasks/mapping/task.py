from contextsafe.contracts.errors import inside
from contextsafe.contracts.observations import ObservationSet
from contextsafe.contracts.readings import Reading
from contextsafe.tasks.boundary.task import ReadBoundary
from contextsafe.tasks.engine.step import BoundaryStep, Needs
from contextsafe.tasks.mapping.observe import observe


class MapBoundary(BoundaryStep):
    kind, folder, model = "map", "mapped", ObservationSet

    def needs(self) -> Needs:
        return {"reading": self.clone(ReadBoundary)}

    def settings(self) -> dict[str, object]:
        return {"mapping": self.job.workspace.profiles.get(self.boundary), "glossary": self.job.workspace.glossary}

    def compute(self, reading: Reading) -> ObservationSet:
        workspace = self.job.workspace
        with inside(workspace.pathway.boundaries[self.boundary].mapping or ""):
            return observe(reading, workspace.profiles.get(self.boundary), workspace.glossary)
