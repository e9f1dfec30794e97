import pytest
import yaml

import trainbudget_batch as tb


@pytest.fixture
def run(tmp_path):
    """Runs a plan, given as CSV text or as YAML's content. Each further text is a file for --actuals."""

    def of_plan(plan, *actuals, **options):
        path = tmp_path / ("plan.csv" if isinstance(plan, str) else "plan.yaml")
        path.write_text(plan if isinstance(plan, str) else yaml.safe_dump(plan, sort_keys=False))
        files = [tmp_path / f"paid{at}.csv" for at in range(len(actuals))]
        for file, text in zip(files, actuals, strict=True):
            file.write_text(text)
        return tb.run(path, **({"actuals": files} if files else {}) | options)

    return of_plan
