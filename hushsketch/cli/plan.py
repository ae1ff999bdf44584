"""`hushsketch plan`: budget, sizes and expected errors, before any data."""

import argparse
import shutil
import sys
import textwrap
from dataclasses import asdict

from hushsketch.cli.terminal import print_json, print_table
from hushsketch.config.loading import load_job
from hushsketch.support.errors import JobError
from hushsketch.support.text import format_number, printable
from hushsketch.tools.plan.cautions import cautions
from hushsketch.tools.plan.plan import Plan


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("job", metavar="JOB", help="the job file")
    parser.add_argument(
        "--events",
        metavar="N",
        type=_event_count,
        help="a public guess at the events that count in one window, to judge errors against",
    )
    parser.add_argument(
        "--target",
        metavar="ERROR",
        type=_error,
        help="a relative error for the largest rows, such as 5%%; says what would reach it",
    )
    parser.add_argument(
        "--units",
        metavar="N",
        type=_event_count,
        help="with --target: a public guess at the units in one of those rows, in one window",
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(args: argparse.Namespace) -> int:
    if args.units and not args.target:
        raise JobError("--units: it is judged against a target, so give --target too, such as 5%")
    plan = Plan.of(load_job(args.job, unconfirmed=()), args.events, args.target, args.units)
    if args.json:
        fields = {name: value for name, value in asdict(plan).items() if name != "traps"}
        print_json(fields | {"warnings": list(map(asdict, cautions(plan)))})
        return 0
    _say(f"{plan.job}: {plan.guarantee}")
    for section in (_budget, _costs, _sizes, _errors, _detection):
        print()
        section(plan)
    if args.target:
        print()
        _targets(plan, args.target, args.units)
    for caution in cautions(plan):
        print()
        _say(f"Warning: {caution.message}.")
    return 0


def _event_count(text: str) -> int:
    try:
        count = float(text.replace(",", ""))
    except ValueError:
        count = 0
    if not 1 <= count <= 1e18:
        raise argparse.ArgumentTypeError(f"{text!r} is no count; write one like 5000 or 2e6")
    return round(count)


def _error(text: str) -> float:
    try:
        error = float(text.strip().removesuffix("%")) / (100 if "%" in text else 1)
    except ValueError:
        error = 0
    if not 1e-9 <= error < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is no relative error; write 5% or 0.05")
    return error


def _budget(plan: Plan) -> None:
    currency = "epsilon" if plan.rho is None else "rho"
    title = f"Budget: epsilon {plan.guarantee.epsilon:g}, with Laplace noise"
    if plan.rho is not None:
        title = f"Budget: rho {plan.rho:.4g} (zCDP), with Gaussian noise"
    tiers = [
        f"{'last' if tier.sliding else 'each'} {tier.length}" if tier.length else "share"
        for tier in plan.tiers
    ]
    rows: list[list[object]] = []

    def row(name: str, part: str, share: float) -> list[object]:
        cells = [f"{share * tier.share:.1%}" for tier in plan.tiers]
        return [name, part, *cells, share * (plan.rho or plan.guarantee.epsilon)]

    for name, sketch in plan.sketches.items():
        rows.append(row(name, f"({sketch.kind})", sketch.share))
        parts = {part.statistic: part.share / plan.tiers[0].share for part in sketch.spending}
        rows += [row("", part, share) for part, share in parts.items() if len(parts) > 1]
    print_table(["sketch", "statistic", *tiers, currency], rows, title, right=tiers)


def _costs(plan: Plan) -> None:
    guarantee = plan.guarantee
    title, counted = "Cost for a person with many events, all in one window", "events"
    if guarantee.max_events > 1:
        title, counted = "Cost for a person with many records, all in one window", "records"
    if guarantee.unit:
        title, counted = f"Cost for one {guarantee.unit} over many periods", "periods"
        title += "" if guarantee.per == "forever" else f" of {guarantee.per}"
    headers = [counted, "epsilon", "delta", *(["span"] if guarantee.unit else [])]
    rows = [(cost.budgets, cost.epsilon, f"{cost.delta:.3g}", cost.span) for cost in plan.costs]
    print_table(headers, [row[: len(headers)] for row in rows], title, right=["delta"])


def _sizes(plan: Plan) -> None:
    parts = {name: (each.state_bytes, each.summary_bytes) for name, each in plan.sketches.items()}
    rows = [[name, *map(_bytes, sizes)] for name, sizes in parts.items()]
    if len(rows) > 1:
        rows.append(["(all)", _bytes(plan.state_bytes), _bytes(plan.summary_bytes)])
    headers = ["sketch", "state, at most", "summary of noise"]
    print_table(headers, rows, "Sizes for each window or rollup", right=headers[1:])
    if per_day := sum(tier.per_day or 0 for tier in plan.tiers):
        _say(f"The sink gains about {_bytes(per_day * plan.summary_bytes)} a day.")
    if plan.guarantee.unit:
        _say("Units add about 30 MB of state for each million pairs of a unit and a key or event.")


def _errors(plan: Plan) -> None:
    judged = [f"relative, at {plan.events:,} events"] if plan.events else []
    rows = [
        [name, error.question, f"±{_rough(error.margin)}"]
        + ([_percent(error.relative(plan.events))] if plan.events else [])
        for name, sketch in plan.sketches.items()
        for error in sketch.errors
    ]
    headers = ["sketch", "question", "margin", *judged]
    print_table(headers, rows, "Expected error in each summary (95%)", right=headers[2:])
    if plan.running_growth:
        _say(
            "These are for the first window of a running span. Later ones have up to 15% more "
            f"noise, and a total to date up to {plan.running_growth:.1f} times as much."
        )
    for name, sketch in plan.sketches.items():
        _say(f"{name}: {sketch.note}.")
        if sketch.limit == "auto":
            _say(f"{name}: these are for its least limit, and grow with the one that is chosen.")


def _detection(plan: Plan) -> None:
    naming = any(sketch.smallest_named for sketch in plan.sketches.values())
    headers = ["sketch", "told from zero", *(["key named"] if naming else [])]
    rows = [
        [name, sketch.smallest_count, sketch.smallest_named][: len(headers)]
        for name, sketch in plan.sketches.items()
    ]
    print_table(headers, rows, "Smallest detectable count, in events (found 95% of the time)")
    if naming and plan.guarantee.unit:
        _say(f"To name a key, each {plan.guarantee.unit} counts once in a period.")
    if any(sketch.limit and sketch.smallest_named for sketch in plan.sketches.values()):
        _say("Under a `limit`, one that has K keys counts as 1 / sqrt(K) towards each name.")


def _targets(plan: Plan, error: float, units: int | None) -> None:
    noun = "units" if plan.guarantee.unit else "events"
    targets = {name: each.target for name, each in plan.sketches.items() if each.target}
    headers = ["sketch", "question", f"{noun} in a row"]
    headers += [f"error at {units:,}", "or epsilon", "or window"] if units else []
    rows = [
        [
            *(name, each.question, each.units, each.expected and _percent(each.expected)),
            *(each.epsilon and _rough(each.epsilon), each.window),
        ]
        for name, each in targets.items()
    ]
    title = f"What brings the largest rows within {_percent(error)} (95%)"
    print_table(headers, [row[: len(headers)] for row in rows], title, right=headers[2:])
    for name in (name for name, each in targets.items() if each.units is None):
        _say(f"{name}: its own approximation is larger than that, so give it a finer shape.")
    if plan.guarantee.unit:
        _say(
            f"This takes each {plan.guarantee.unit} to be active in every window, and to put half "
            "of its bound into the row. One that is spread over K rows counts as 1 / sqrt(K)."
        )


def _rough(value: float) -> str:
    return format_number(float(f"{value:.2g}"))


def _percent(share: float) -> str:
    return f"{_rough(100 * share)}%" if share >= 1e-5 else "<0.001%"


def _bytes(size: float) -> str:
    for unit in ("B", "kB", "MB", "GB"):
        if size < 999.5:
            return f"{size:.3g} {unit}"
        size /= 1000
    return f"{size:,.1f} TB"


def _say(text: str) -> None:
    """Wrapped on a terminal, and one line in a pipe."""
    text, width = printable(text), min(shutil.get_terminal_size().columns, 100)
    print(textwrap.fill(text, width, subsequent_indent="  ") if sys.stdout.isatty() else text)
