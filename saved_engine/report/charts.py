"""Where each figure goes in the report, and how to read it."""

from collections import defaultdict
from dataclasses import dataclass

from saved_engine.components import figures as component_figures
from saved_engine.diagnosis import figures as diagnosis_figures
from saved_engine.diagnosis.inquiry import Diagnosis
from saved_engine.figures import gallery
from saved_engine.runs.run import StoredRun

# Section → a gallery's name for a figure → its title, and one line on how to read it.
READINGS = {
    "verdict": {
        "accuracy": (
            "Accuracy hides the boundary",
            "Two models can make as many errors and still differ on the close calls.",
        ),
        "controls": (
            "Against the controls",
            "A pass means something only if the grey bars are over the limit.",
        ),
    },
    "boundary": {
        "map": (
            "The held-out inputs",
            "A point is an input, coloured by the reference's class. Distances are only a hint.",
        ),
        "margins": (
            "Margins",
            "A margin is the top logit minus the runner-up. The boundary set is left of τ.",
        ),
        "disagreement_by_margin": (
            "Disagreement against margin",
            "It rises towards 50% at the boundary itself. Whiskers are confidence intervals.",
        ),
    },
    "masks": {
        "masks": ("Which units each class keeps", "A row is a component, and blue is kept."),
        "kept_by_layer": ("Kept share by layer", "The lower the share, the more was cut there."),
        "unit_usage": (
            "Private, shared and unused units",
            "A private unit serves one component, a shared unit several, an unused unit none.",
        ),
        "learning": ("Learning the masks", "Measured on fit inputs as learning went on."),
    },
    "overlap": {
        "overlap": (
            "Each pair of classes",
            "The share of two classes' units that both keep: orange is above chance, blue below, "
            "and ! is over the limit.",
        ),
        "overlap_by_layer": (
            "By layer",
            "A dot is the median pair, its line spans all pairs, and ◇ is chance.",
        ),
    },
    "tradeoff": {
        "tradeoff": (
            "Disagreement against sparsity",
            "A point is a stored run on this model and data. To pass, the top of its whisker must "
            "be in the green.",
        ),
        "tradeoff_overlap": (
            "Overlap against sparsity",
            "Below the dashed line, components share less than random masks would.",
        ),
    },
    "diagnosis": {
        "diagnosis/limits": (
            "The way to a pass",
            "Each bar relaxes one more thing. Whiskers are 95% intervals.",
        ),
        "diagnosis/region": (
            "Where it passes",
            "A mark is one set of masks. Contracts in the green are met at this ε.",
        ),
        "diagnosis/layers": (
            "The error by layer",
            "A bar well above its diamond is a layer whose cut units are missed the most.",
        ),
        "diagnosis/flips-by-pair": (
            "Flips by pair of classes",
            "A cell counts the judged inputs that the components move from one class to another.",
        ),
        "diagnosis/flips-by-margin": (
            "Flips by margin",
            "Flips at the smallest margins are hard to avoid; those further out are real losses.",
        ),
        "diagnosis/controls": (
            "Held-out controls",
            "Masks that found structure disagree far less than random ones of their size.",
        ),
    },
    "components": {
        "flops": ("Cost", "A bar is one component. The dotted line is the whole reference."),
        "detection": (
            "Each component as a detector",
            "A dot is a component alone, and its ring is the reference on that class.",
        ),
    },
}
WIDE = ("map", "masks", "learning")
CONFIG = {"displaylogo": False, "responsive": True, "toImageButtonOptions": {"format": "svg"}}


@dataclass(frozen=True)
class Chart:
    title: str
    reading: str
    html: str  # from Plotly, which escapes its JSON for a script element
    wide: bool


def charts(run: StoredRun, diagnosis: Diagnosis) -> dict[str, list[Chart]]:
    """By section."""
    figures = gallery.gallery(run)
    figures |= {f"diagnosis/{n}": f for n, f in diagnosis_figures.gallery(diagnosis).items()}
    figures |= {
        "flops": component_figures.flops(run),
        "detection": component_figures.detection(run),
    }
    found = defaultdict(list)
    for section, readings in READINGS.items():
        for name in filter(figures.__contains__, readings):
            # Importing Streamlit swaps the default template for one that only its pages can draw.
            figure = figures[name].update_layout(template="plotly_white")
            html = figure.to_html(
                CONFIG, include_plotlyjs=False, full_html=False, div_id=f"chart-{name}"
            )
            found[section].append(Chart(*readings[name], html, name in WIDE))
    return found
