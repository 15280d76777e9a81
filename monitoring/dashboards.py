"""Builds the two Grafana dashboards with Grafana's foundation SDK. Run it to write their JSON again."""

from pathlib import Path

from grafana_foundation_sdk.builders import common, dashboard, prometheus, stat, timeseries
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.models.common import BigValueTextMode
from grafana_foundation_sdk.models.dashboard import DataSourceRef, Threshold, ThresholdsMode, VariableRefresh

FOLDER = Path(__file__).parent / "grafana" / "dashboards"
SOURCE = DataSourceRef(type_val="prometheus", uid="dmline-prometheus")
CAMERA = 'camera=~"$camera"'


def rate(metric, by, *matchers, per_camera=True):
    selector = ", ".join([CAMERA] * per_camera + list(matchers))
    return f"sum by ({by}) (rate(dmline_{metric}{{{selector}}}[30s]))"


def quantile(share, metric, by, **options):
    return f"histogram_quantile({share}, {rate(f'{metric}_bucket', f'le, {by}', **options)})"


def mean(metric, by, **options):
    return f"{rate(f'{metric}_sum', by, **options)} / {rate(f'{metric}_count', by, **options)}"


def panel(builder, title, unit, description, queries):
    builder.title(title).unit(unit).description(description).datasource(SOURCE)
    for index, (legend, query) in enumerate(queries.items()):
        builder.with_target(prometheus.Dataquery().expr(query).legend_format(legend).ref_id("ABCD"[index]))
    return builder


def graph(title, unit, description, queries):
    return panel(timeseries.Panel().span(8).height(8).min(0).fill_opacity(8), title, unit, description, queries)


def figure(title, unit, description, queries, span=6, colours=((None, "text"),)):
    steps = dashboard.ThresholdsConfig().mode(ThresholdsMode.ABSOLUTE).steps([Threshold(*step) for step in colours])
    builder = stat.Panel().span(span).height(5).thresholds(steps).text_mode(BigValueTextMode.VALUE_AND_NAME)
    builder.reduce_options(common.ReduceDataOptions().calcs(["last"]))
    return panel(builder, title, unit, description, queries)


def board(uid, title, panels):
    cameras = dashboard.QueryVariable("camera").datasource(SOURCE).multi(True).include_all(True).all_value(".+")
    cameras.query("label_values(dmline_frames_received_total, camera)").refresh(VariableRefresh.ON_TIME_RANGE_CHANGED)
    built = (
        dashboard.Dashboard(title).uid(uid).tags(["dmline"]).refresh("5s").time("now-15m", "now").with_variable(cameras)
    )
    for each in panels:
        built.with_panel(each)
    return JSONEncoder(sort_keys=True, indent=1).encode(built.build()) + "\n"


def line():
    unread = rate("verdicts_total", "camera", 'verdict=~"no_read|partial"')
    judged = rate("verdicts_total", "camera", 'verdict!="fault"')
    read_rate = {"{{camera}}": f"1 - {unread} / {judged}"}
    parts = {"{{camera}}": f"60 * {rate('verdicts_total', 'camera')}"}
    grade = {"{{camera}}": mean("print_grade", "camera")}
    silence = {"{{camera}}": f"time() - max by (camera) (dmline_last_frame_timestamp_seconds{{{CAMERA}}})"}
    not_good = rate("verdicts_total", "camera, verdict", 'verdict!="good"')
    return [
        figure(
            "Read rate",
            "percentunit",
            "Faults are left out.",
            read_rate,
            colours=[(None, "red"), (0.9, "orange"), (0.99, "green")],
        ),
        figure("Parts a minute", "none", "One for each verdict.", parts),
        figure(
            "Print grade", "none", "4 is A and 0 is F.", grade, colours=[(None, "red"), (1.5, "orange"), (2.5, "green")]
        ),
        figure(
            "Since the last frame", "s", "Up to one scrape is normal.", silence, colours=[(None, "green"), (10, "red")]
        ),
        graph("Read rate", "percentunit", "Faults are left out.", read_rate),
        graph("Parts a minute", "none", "One for each verdict.", parts),
        graph("Print grade", "none", "A fall here comes before no-reads do.", grade),
        graph("Not good, a minute", "none", "By verdict.", {"{{camera}} {{verdict}}": f"60 * {not_good}"}),
        graph(
            "Reads by step", "ops", "More `learned` reads mean harder marks.", {"{{step}}": rate("reads_total", "step")}
        ),
        graph(
            "Output backlog",
            "none",
            "Events that wait in the journal.",
            {"{{camera}} {{output}}": f"dmline_output_backlog{{{CAMERA}}}"},
        ),
    ]


def pipeline():
    busy = {"{{role}}": "avg by (role) (rate(dmline_worker_busy_seconds_total[30s]))"}
    latency = {f"{{{{camera}}}} p{share}": quantile(share / 100, "latency_seconds", "camera") for share in (50, 99)}
    skipped = {
        name: rate(f"{name}_total", "job", 'outcome="skipped"') + " / " + rate(f"{name}_total", "job")
        for name in ("detections", "decodes")
    }
    return [
        figure(
            "Which worker to add",
            "percentunit",
            "How busy each role is. Add to any over 70 %.",
            busy,
            12,
            [(None, "green"), (0.7, "orange"), (0.85, "red")],
        ),
        figure(
            "Workers ready",
            "none",
            "By role.",
            {"{{role}}": "sum by (role) (dmline_worker_ready)"},
            12,
            [(None, "red"), (1, "green")],
        ),
        graph("Frame latency", "s", "From a frame's arrival to the end of its work.", latency),
        graph(
            "Stage time, p99",
            "s",
            "With the wait for a worker.",
            {"{{stage}}": quantile(0.99, "stage_seconds", "stage")},
        ),
        graph("Worker load", "percentunit", "The mean over each role's workers.", busy),
        graph(
            "Queue depth",
            "none",
            "Frames and requests that wait.",
            {"{{queue}}": f"sum by (queue) (dmline_queue_depth{{{CAMERA}}})"},
        ),
        graph(
            "Queue age",
            "s",
            "Of the oldest that waits.",
            {"{{queue}}": f"max by (queue) (dmline_queue_age_seconds{{{CAMERA}}})"},
        ),
        graph(
            "Batch size",
            "none",
            "Jobs that a worker takes at once.",
            {"{{role}}": mean("worker_batch_size", "role", per_camera=False)},
        ),
        graph("Frames handled", "ops", "By camera.", {"{{camera}}": rate("frames_handled_total", "camera")}),
        graph("Frames dropped", "ops", "By reason.", {"{{reason}}": rate("frames_dropped_total", "reason")}),
        graph("Work skipped", "percentunit", "What the tracker saves.", skipped),
    ]


def files():
    return {
        f"{name}.json": board(f"dmline-{name}", f"dmline: {name}", panels())
        for name, panels in (("line", line), ("pipeline", pipeline))
    }


if __name__ == "__main__":
    for name, text in files().items():
        (FOLDER / name).write_text(text)
