import re
import subprocess
import tempfile
import zipfile
from pathlib import Path

_RECALCULATE_ON_LOAD = """<oor:items xmlns:oor="http://openoffice.org/2001/registry">
<item oor:path="/org.openoffice.Office.Calc/Formula/Load">
<prop oor:name="OOXMLRecalcMode"><value>0</value></prop></item>
</oor:items>"""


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

    def recalculate_by_force(self, paths):
        """As Ctrl+Shift+F9 does, which shares the work between threads in a way of its own."""
        other = Office(self.program, Path(tempfile.mkdtemp(dir=self.folder)))
        (other.folder / "profile/user").mkdir(parents=True)
        (other.folder / "profile/user/registrymodifications.xcu").write_text(_RECALCULATE_ON_LOAD)
        return other.convert(paths)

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
