"""Prints the nodes of a prior, as calls of the functions in library/graph.R."""

from collections import Counter

from borrowspec.export.r.declarations import Declarations
from borrowspec.export.r.printer import call, string
from borrowspec.graph.arrangements import Declared, Linked, MetaAnalytic
from borrowspec.graph.nodes import Member, Mixture, Node, Point, Truncated, Weighted
from borrowspec.spec.tree import Setting


class NodePrinter:
    """Mixtures and meta-analyses go by a name, so that no call is nested deeply and none is printed twice.

    `definitions` collects the lines that assign those names, each after those that it uses.
    """

    def __init__(self, declarations: Declarations) -> None:
        self.declarations = declarations
        self.r = declarations.r
        self.definitions: list[str] = []
        self._names: dict[str, str] = {}
        self._counts: Counter[str] = Counter()

    def __call__(self, node: Node) -> str:
        r = self.r
        match node:
            case Declared():
                return self(node.distribution)
            case Point():
                return call("point", r(node.value))
            case Member():
                parameters = dict(zip(node.family.parameters, node.parameters, strict=True))
                return call("member", self.declarations.family(node.family), **r.by_name(parameters))
            case Mixture():
                return self._mixture(node)
            case Truncated():
                return call("truncated", self(node.whole), *map(r, node.cut))
            case Linked():
                return call("linked", self(node.historical), variance=r(node.variance), scale=r.scale(node.scale))
            case MetaAnalytic():
                text = self._meta_analysis(node) if node.analysis.is_plain else self._meta_regression(node)
                return self._named("history", text)
        raise AssertionError(f"a prior has no node of the kind {type(node).__name__}")

    def _named(self, stem: str, text: str) -> str:
        if text not in self._names:
            self._counts[stem] += 1
            self._names[text] = f"{stem}_{self._counts[stem]}"
            self.definitions.append(f"{self._names[text]} <- {text}")
        return self._names[text]

    def _mixture(self, mixture: Mixture) -> str:
        first, *others = mixture.parts
        if not others and not first.name:
            return self(first.distribution)
        return self._named("mixture", call("mixture", *map(self._part, mixture.parts)))

    def _part(self, part: Weighted) -> str:
        arguments = {"name": string(part.name)} if part.name else {}
        return call("part", **arguments, weight=self.r(part.weight), prior=self(part.distribution))

    def _meta_analysis(self, node: MetaAnalytic) -> str:
        likelihood = node.analysis.likelihood
        studies = [
            call("study", self.r(study.data[likelihood.outcome]), self.r(study.data[likelihood.size]))
            for study in node.analysis.included
        ]
        arguments = {"studies": call("list", *studies), "heterogeneity": self(node.heterogeneity)}
        if node.mean is not None:
            arguments["mean"] = self(node.mean)
        return call("meta_analysis", self.declarations.likelihood(likelihood), **arguments)

    def _meta_regression(self, node: MetaAnalytic) -> str:
        """Studies, strata and covariates go by their positions, so that none of their names becomes code."""
        analysis, likelihood = node.analysis, node.analysis.likelihood

        def setting(of: Setting) -> str:
            stratum = list(node.stratum_priors).index(of.stratum) + 1
            return call("setting", str(stratum), *(self.r(of.covariates[name]) for name in analysis.coefficients))

        rows = []
        for number, study in enumerate(analysis.rows_by_study, 1):
            for row in study:
                data = self.r(row.data[likelihood.outcome]), self.r(row.data[likelihood.size])
                rows.append(call("study_row", str(number), *data, setting(row.setting)))
        priors = ("NULL" if prior is None else self(prior) for prior in (node.mean, *node.coefficients))
        return call(
            "meta_regression",
            self.declarations.likelihood(likelihood),
            rows=call("list", *rows),
            current=setting(analysis.current),
            coefficients=call("list", *priors),
            strata=call("list", *map(self, node.stratum_priors.values())),
        )
