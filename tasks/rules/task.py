from contextsafe.contracts.rulebook import Rulebook
from contextsafe.tasks.engine.step import BuildStep
from contextsafe.tasks.rules.expand import expand


class ExpandRules(BuildStep):
    name, files, model = "rules", ("rules.json",), Rulebook

    def settings(self) -> dict[str, object]:
        pathway = self.job.workspace.pathway
        boundaries = [(name, settings.to_data()) for name, settings in pathway.judge_settings.items()]
        return {"pack": self.job.workspace.pack, "settings": [pathway.as_of, boundaries]}

    def compute(self) -> Rulebook:
        pathway = self.job.workspace.pathway
        return expand(self.job.workspace.pack, pathway.judge_settings, pathway.as_of)
