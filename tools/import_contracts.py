"""A contract for import-linter, which has none that holds for every package alike."""

from importlinter import Contract, ContractCheck, output


class PrivateModules(Contract):
    """Only its own package may import a module such as `preflearn.io._table`."""

    def check(self, graph, verbose):
        private = [
            module for module in graph.modules if module.count(".") == 2 and "._" in module[module.rindex(".") :]
        ]
        breaches = [
            f"{importer} imports {module}"
            for module in private
            for importer in graph.find_modules_that_directly_import(module)
            if importer.split(".")[:2] != module.split(".")[:2]
        ]
        return ContractCheck(kept=not breaches, metadata={"breaches": sorted(breaches)})

    def render_broken_contract(self, check):
        for breach in check.metadata["breaches"]:
            output.print_error(breach)
