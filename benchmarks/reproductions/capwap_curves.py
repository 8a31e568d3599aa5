"""Plot the training curves that capwap_runs.py kept."""

from matplotlib.figure import Figure

from benchmarks.common import save_plot
from benchmarks.reproductions.capwap_runs import FOLDER, TARGETS
from benchmarks.reproductions.training_runs import curve

METHODS = {"rl": ("RL", "#0072b2", "-"), "rl_syn": ("RL+SYN", "#d55e00", "--")}


def main() -> None:
    figure = Figure(figsize=(9, 4.8), layout="constrained")
    for column, target in zip(figure.subplots(2, len(TARGETS), sharex="col").T, TARGETS, strict=True):
        for method, (label, colour, dashes) in METHODS.items():
            for axes, key, marker in zip(column, ("reward", "dev/qa_f1"), ("", "o"), strict=True):
                steps, values = curve(FOLDER, f"{target}-{method}", "rl", key)
                percent = [100 * each for each in values]
                axes.plot(steps, percent, dashes, color=colour, label=label, marker=marker, markersize=4)
                axes.grid(alpha=0.3)
        column[0].set_title(target)
        column[1].set_xlabel("RL step")
    figure.axes[0].set_ylabel("Training reward, x100")
    figure.axes[len(TARGETS)].set_ylabel("Dev F1, small reader")
    figure.axes[0].legend(frameon=False)
    save_plot(figure, "capwap-curves")


if __name__ == "__main__":
    main()
