"""A class's most relevant units, each beside what drives it."""

import re
from collections import Counter
from string import punctuation

import plotly.graph_objects as go

from saved_engine.analysis.class_survey import ClassSurvey, Example
from saved_engine.figures.theme import captioned, class_colours, label, name_axis, styled
from saved_engine.runs.run import StoredRun

PARTS_SHOWN, WORDS_SHOWN, SIGNALS_SHOWN = 4, 9, 2
STRONG = 0.4  # of the strongest word
BARS, EXAMPLES_FROM = 0.22, 0.23  # of the width
NUMBER_ROOM = 0.9  # beside a bar, in lengths of the longest


@captioned(
    "The units that it relies on most",
    "A unit adds to the lead by scoring this class's inputs above others. Beside it is what "
    "drives it.",
)
def top_units(run: StoredRun, index: int, survey: ClassSurvey) -> go.Figure:
    """A bar's `customdata` is its unit."""
    colour, top = class_colours(len(run.classes))[index], survey.top
    bars = go.Bar(x=[one.relevance for one in top], customdata=[one.unit for one in top], width=0.4)
    bars.update(orientation="h", marker_color=colour, texttemplate="%{x:+.2f}", hoverinfo="none")
    bars.update(textfont_size=12, textangle=0, constraintext="none", textposition="outside")
    figure = go.Figure(bars)
    for row, one in enumerate(top):
        place = {"y": row, "xref": "paper", "yref": "y", "xanchor": "left", "yanchor": "middle"}
        if run.kind.is_drawn:
            shown = one.examples if run.kind.has_pixels else one.examples[:SIGNALS_SHOWN]
            step = (1 - EXAMPLES_FROM) / len(shown)
            for at, each in enumerate(shown):
                box = {"x": EXAMPLES_FROM + at * step, "sizex": 0.95 * step, "sizey": 0.93}
                figure.add_layout_image(source=each.picture, **box, **place)
        else:
            text = f"<b>{_strongest(one.examples)}</b>"
            if run.kind.has_tokens:
                text += f'<br><span style="font-size: 12px">{_sentence(one.examples[0])}</span>'
            note = {"text": text, "x": EXAMPLES_FROM, "align": "left", "showarrow": False}
            figure.add_annotation(**note, **place)
    axis = name_axis([run.layout.unit_name(one.unit) for one in top])
    axis["ticktext"] = [name.replace(", no.", "<br>no.") for name in axis["ticktext"]]
    figure.update_yaxes(**axis, range=[len(top) - 0.5, -0.5])
    low, high = min([0, *bars.x]), max([0, *bars.x])
    room = NUMBER_ROOM * (high - low)
    figure.update_xaxes(domain=[0, BARS], tickvals=[], range=[low - room * (low < 0), high + room])
    height = 86 + len(top) * (88 if run.kind.is_drawn else 56)
    x = f"Adds to the lead of<br>{label(run.classes[index])}"
    return styled(figure, x=x, y="Unit", height=height, margin_t=10)


def _strongest(examples: list[Example]) -> str:
    totals: Counter[str] = Counter()
    for one in examples:
        totals.update(dict(zip(one.parts, one.strengths, strict=True)))
    words = [part for part, total in totals.most_common() if total > 0 and part not in punctuation]
    return " · ".join(map(label, words[:PARTS_SHOWN]))


def _sentence(one: Example) -> str:
    """Its words around the strongest."""
    peak = one.strengths.index(max(one.strengths))
    start = max(0, min(peak - WORDS_SHOWN // 2, len(one.parts) - WORDS_SHOWN))
    words = [
        f"<b>{label(word)}</b>" if strength >= STRONG else label(word)
        for word, strength in zip(one.parts, one.strengths, strict=True)
    ]
    end = start + WORDS_SHOWN
    text = re.sub(r" (['’-]) | ([.,?!:;])", r"\1\2", " ".join(words[start:end]))
    return "… " * bool(start) + text + " …" * (end < len(words))
