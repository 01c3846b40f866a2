"""Presents races as JSON, as the performance page's tables and as the README's headline."""

import json
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, field
from datetime import date

from effort import Effort
from machine import processor
from results import PEER_TITLES, Race, Result
from tables import markdown_table

_HEADLINE_MODELS = ("yolov8n", "resnet50", "mobilenet_v2", "bert-128", "vit", "whisper")
_VARIANT_TITLES = {"tuned": "Tuned", "batch-8": "Batch 8, per image"}
_ENGINE_TITLES = {"graphopt": "graphopt", **PEER_TITLES}
_MODEL_TITLES = {
    "yolov8n": "YOLOv8n",
    "yolov8s": "YOLOv8s",
    "yolov8n_nms": "YOLOv8n with NMS",
    "googlenet": "GoogLeNet",
    "resnet50": "ResNet-50",
    "resnet18": "ResNet-18",
    "efficientnet_b0": "EfficientNet-B0",
    "mobilenet_v2": "MobileNetV2",
    "regnet_y_800mf": "RegNetY-800MF",
    "lraspp_mobilenet_v3_large": "LR-ASPP",
    "minilm": "MiniLM",
    "bert": "BERT-base",
    "vit": "ViT-base",
    "piper": "Piper",
    "detr": "DETR",
    "rtdetr": "RT-DETR",
    "maskrcnn": "Mask R-CNN",
    "cspdarknet53": "CSPDarknet-53",
    "convnext": "ConvNeXt-T",
    "wav2vec2_features": "wav2vec2's feature encoder",
    "unet3d": "3-D U-Net",
    "whisper": "Whisper",
    "distilgpt2": "DistilGPT2",
}

Cells = Callable[[Race], dict[str, str]]  # A race's cells, by their column's heading.


@dataclass(frozen=True)
class Conditions:
    effort: Effort
    exporter: str = "torchscript"
    disabled_passes: Sequence[str] = ()
    processor: str = field(default_factory=processor)
    day: str = field(default_factory=lambda: date.today().isoformat())


def title_of(model: str) -> str:
    name, _, form = model.partition("-")
    form = f"{form} tokens" if form.isdigit() else form
    return _MODEL_TITLES.get(name, name) + (f" ({form})" if form else "")


def as_json(races: list[Race], conditions: Conditions) -> str:
    def entry(race: Race) -> dict[str, object]:
        return {
            "model": race.model,
            "threads": race.threads,
            "ratio": asdict(race.ratio) if race.ratio else None,
            "ratios": {name: asdict(ratio) for name, ratio in race.ratios.items()},
            **asdict(race.profile),
            "withdrawn": race.withdrawn,
            "contestants": [
                asdict(result) | {"median_ms": result.median_ms if result.round_ms else None}
                for result in race.results
            ],
        }

    return json.dumps({**asdict(conditions), "races": [entry(race) for race in races]}, indent=2)


def as_markdown(races: list[Race], conditions: Conditions) -> str:
    return "\n\n".join(f"### {name}\n\n{text}" for name, text in sections(races, conditions).items() if text)


def sections(races: list[Race], conditions: Conditions) -> dict[str, str]:
    """By the names of the performance page's markers."""
    floats = [race for race in races if not race.is_quantized]
    quantized = [race for race in races if race.is_quantized]
    widest = list({race.model: race for race in sorted(races, key=lambda race: race.threads)}.values())
    latency = _each(lambda result: f"{result.median_ms:.1f}")
    return {
        "conditions": _conditions(races, conditions),
        "latency": _paragraphs(_table(floats, _bound, latency, _ratio), *_remarks(floats)),
        "int8": _paragraphs(
            _table(quantized, _bound, _each(lambda r: f"{r.median_ms:.1f}", float32="Our float32"), _ratio),
            _table(
                [race for race in widest if race.is_quantized], _each(lambda r: f"{r.error:.3f}", "Error: ")
            ),
            *_remarks(quantized),
        ),
        "variants": _table([race for race in races if _variants(race)], _variants),
        "load": _table(widest, _each(lambda r: f"{r.load_and_first_run_ms:.0f}", cached="From the cache")),
        "memory": _table(widest, _arena, _each(lambda result: f"{result.added_peak_bytes / 1e6:.0f}")),
    }


def headline(races: list[Race], conditions: Conditions) -> str:
    ratios = {(race.model, race.threads): race.ratio.median for race in races if race.ratio}
    models = [model for model in _HEADLINE_MODELS if any(model == each for each, _ in ratios)]
    rows = [
        [str(threads), *(f"{ratios[model, threads]:.2f}x" for model in models)]
        for threads in sorted({threads for _, threads in ratios})
    ]

    def span(kind: str, is_quantized: bool) -> str:
        own = [race for race in races if race.is_quantized == is_quantized]
        medians = [race.ratio.median for race in own if race.ratio]
        count = len({race.model for race in own})
        return (
            f"The {count} {kind} cases range from {min(medians):.2f}x to {max(medians):.2f}x."
            if medians
            else ""
        )

    behind = dict.fromkeys(title_of(model) for (model, _), ratio in ratios.items() if round(ratio, 2) < 1)
    summary = [
        span("float32", is_quantized=False),
        span("int8", is_quantized=True),
        f"A peer is faster, at some thread count, on {', '.join(behind)}." if behind else "",
    ]
    return _paragraphs(
        "Speed over the fastest of ONNX Runtime, OpenVINO, ncnn and MNN that runs the model,"
        f"\nwith default options, on {conditions.processor}:",
        markdown_table(["Threads", *map(title_of, models)], rows),
        "\n".join(filter(None, summary)),
    )


def _conditions(races: list[Race], conditions: Conditions) -> str:
    versions = {result.name: result.version for race in races for result in race.results}
    versions.pop("onnxruntime-exact", None)
    engines = (f"{title} {versions[name]}" for name, title in _ENGINE_TITLES.items() if name in versions)
    effort = conditions.effort
    lines = [
        f"- Machine: {conditions.processor}",
        f"- Date: {conditions.day}",
        f"- Versions: {', '.join(engines)}",
        f"- Exporter of the vision models: {conditions.exporter}",
        f"- Rounds: {effort.rounds}; fewest timed runs in a turn: {effort.turn_runs}; loads: {effort.loads}",
    ]
    if conditions.disabled_passes:
        lines.append(f"- Disabled passes: {', '.join(conditions.disabled_passes)}")
    return "\n".join(lines)


def _remarks(races: list[Race]) -> list[str]:
    """The share of reference kernels, and why some peers have no result."""
    if not races:
        return []
    worst = max(races, key=lambda race: race.profile.reference_share)
    absent: dict[str, dict[str, None]] = {}
    for race in races:
        for name, why in race.withdrawn.items():
            absent.setdefault(f"{PEER_TITLES.get(name, name)} is left out where {why}", {})[race.model] = None
    share = worst.profile.reference_share
    return [
        f"Reference kernels take at most {share:.1%} of a run, on {title_of(worst.model)}." if share else "",
        "\n".join(f"- {why}: {', '.join(map(title_of, models))}." for why, models in absent.items()),
    ]


def _each(figure: Callable[[Result], str], prefix: str = "", **variants: str) -> Cells:
    titles = {"graphopt": "graphopt", **variants, **PEER_TITLES}

    def cells(race: Race) -> dict[str, str]:
        results = {result.name: result for result in race.results}
        return {prefix + title: figure(results[name]) for name, title in titles.items() if name in results}

    return cells


def _bound(race: Race) -> dict[str, str]:
    return {"Bound": f"{race.profile.bound_ms:.1f}"}


def _ratio(race: Race) -> dict[str, str]:
    if not (ratio := race.ratio):
        return {}
    return {"Ratio": f"{ratio.median:.2f} ({ratio.lower_quartile:.2f}-{ratio.upper_quartile:.2f})"}


def _variants(race: Race) -> dict[str, str]:
    ratios = race.ratios
    return {title: f"{ratios[name].median:.2f}" for name, title in _VARIANT_TITLES.items() if name in ratios}


def _arena(race: Race) -> dict[str, str]:
    arena, live = race.profile.arena_bytes, race.profile.live_bytes
    return {"Arena": f"{arena / 1e6:.1f}", "Arena over live": f"{arena / live:.2f}"}


def _table(races: list[Race], *groups: Cells) -> str:
    """A row for each race, with a dash where it lacks a column that another has."""
    if not races:
        return ""
    headings = dict.fromkeys(heading for cells in groups for race in races for heading in cells(race))

    def row(race: Race) -> Iterable[str]:
        own = {heading: cell for cells in groups for heading, cell in cells(race).items()}
        return (own.get(heading, "-") for heading in headings)

    rows = ([title_of(race.model), str(race.threads), *row(race)] for race in races)
    return markdown_table(["Model", "Threads", *headings], rows)


def _paragraphs(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))
