from contextsafe.contracts.base import Contract
from contextsafe.tasks.engine.step import BuildStep
from contextsafe.tasks.rules.expand import expand


class ExpandRules(BuildStep):
    name = "rules"

    def settings(self) -> dict[str, object]:
        pathway = self.job.workspace.pathway
        stations = [(name, station.to_data()) for name, station in pathway.stations.items()]
        return {"pack": self.job.workspace.pack, "settings": [pathway.as_of, stations]}

    def compute(self) -> dict[str, Contract]:
        pathway = self.job.workspace.pathway
        return {"rules.json": expand(self.job.workspace.pack, pathway.stations, pathway.as_of)}
