"""The plot stage: draw the figures and write the report, from stored results alone."""

from bagwise.errors import BagwiseError
from bagwise.pipeline import paths, stored
from bagwise.pipeline.params import WATCHED, Params
from bagwise.report import figures, page
from bagwise.report.study import Study
from bagwise.tables.summary import DataSummary

MOST_FIGURE_ROWS = 100


def run(params: Params) -> None:
    study = load_study(params)
    pictures = figures.draw(study)
    report = page.render(study, pictures)
    paths.REPORT.unlink(missing_ok=True)
    stored.empty_folder(paths.FIGURES)
    for picture in pictures:
        (paths.FIGURES / f"{picture.name}.png").write_bytes(picture.png)
    stored.write(paths.REPORT, report)
    print(f"Wrote {paths.REPORT}, and its {len(pictures)} figures to {paths.FIGURES}.")


def load_study(params: Params) -> Study:
    evaluation, explanation = stored.load_evaluation(), stored.load_explanation()
    if not params.models.keys() == evaluation.models.keys() == explanation.models.keys():
        raise BagwiseError(
            f"The results are for other models than {paths.PARAMS} names. Run `dvc repro`."
        )
    return Study(
        data=stored.read(DataSummary, paths.SUMMARY),
        evaluation=evaluation,
        explanation=explanation,
        params=params.model_dump(include={"seed", "data", "models", *WATCHED}, exclude_unset=True),
        top=min(params.plot.top, MOST_FIGURE_ROWS),
    )
