import re
import subprocess
import tempfile
import zipfile
from pathlib import Path


class Office:
    """LibreOffice, with a profile of its own."""

    def __init__(self, program, folder):
        self.program, self.folder = program, folder

    def convert(self, paths, to="xlsx"):
        """Starting takes seconds, so give it many files at once."""
        output = Path(tempfile.mkdtemp(dir=self.folder))
        profile = f"-env:UserInstallation={(self.folder / 'profile').as_uri()}"
        command = [self.program, profile, "--headless", "--convert-to", to, "--outdir", output, *paths]
        subprocess.run(command, check=True, capture_output=True, timeout=600)
        return [output / f"{Path(path).stem}.{to.partition(':')[0]}" for path in paths]

    def recalculate(self, paths):
        """LibreOffice trusts saved values, so they are stripped first."""
        stripped = Path(tempfile.mkdtemp(dir=self.folder))
        for path in paths:
            with zipfile.ZipFile(path) as source, zipfile.ZipFile(stripped / Path(path).name, "w") as target:
                for name in source.namelist():
                    target.writestr(
                        name,
                        re.sub(rb'( t="\w+")?>(<f[^>]*/>|<f[^>]*>[^<]*</f>)<v>[^<]*</v>', rb">\2", source.read(name)),
                    )
        return self.convert([stripped / Path(path).name for path in paths])
