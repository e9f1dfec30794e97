"""Reads a report in Chromium, and runs `trainbudget serve`."""

import http.client
import re
import shlex
import signal
import subprocess
from contextlib import contextmanager
from urllib.parse import quote, urlsplit

from tests.support.programs import COMMAND

_SHOWN = r"""() => {
  const all = (selector, within = document) => [...within.querySelectorAll(selector)];
  const mapOf = (items, pairOf) => Object.fromEntries(items.map(pairOf).filter(([, value]) => value !== "–"));
  const valueOf = ({ dataset: { v }, textContent }) => (v && !/^\d{4}-/.test(textContent) ? Number(v) : textContent);
  const headers = all("#scenarios th[data-column]");
  const barsOf = (figure) => all(".bars > div", figure).map((e) => [e.firstChild.textContent, e.lastChild.textContent]);
  return {
    headlines: mapOf(all("[data-field]"), ({ dataset: { field, value } }) => [field, value ? Number(value) : "–"]),
    rows: all("#scenarios > tbody").map(({ rows: [{ cells }] }) => ({
      name: cells[0].textContent,
      ...mapOf(headers, (th) => [th.dataset.column, valueOf(cells[th.cellIndex])]),
    })),
    best: all("#best-options a").map((link) => link.textContent),
    charts: mapOf(all("figure"), (figure) => [figure.querySelector("h3").textContent, barsOf(figure)]),
  };
}"""


def shown(page):
    """The headlines, rows, best options and bars that the page shows. A figure that it withholds is left out."""
    return page.evaluate(_SHOWN)


def link(edits):
    return "&".join(f"{quote(key, safe='*+')}={quote(str(value), safe='')}" for key, value in edits.items())


def go_to(page, address):
    page.evaluate("(hash) => new Promise((done) => { onhashchange = done; location.hash = hash; })", address)


def offered_command(page):
    return shlex.split(page.locator("#command").text_content())[1:]


def download(page):
    with page.expect_download() as saved:
        page.get_by_role("button", name="Download").click()
    saved.value.save_as("what-if.yaml")
    return "what-if.yaml"


class Served:
    def __init__(self, process):
        self.process, self.address = process, process.stdout.readline().strip()
        assert self.address.startswith("http://127.0.0.1:"), process.stderr.read()
        self.parts = urlsplit(self.address)

    def get(self, edits="", target=None, host=None):
        """The status and the text."""
        connection = http.client.HTTPConnection(self.parts.netloc, timeout=120)
        connection.request("GET", target or f"/?{self.parts.query}&{edits}", headers={"Host": host} if host else {})
        response = connection.getresponse()
        return response.status, response.read().decode()

    def headlines(self, edits=""):
        found = re.findall(r'<[^<>]*data-field="(\w+)"[^<>]*data-value="([^"]+)"', self.get(edits)[1])
        return {name: float(value) for name, value in reversed(found)}


@contextmanager
def serving(*arguments, **options):
    command = [*COMMAND, "serve", *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options) as process:
        try:
            yield Served(process)
        finally:
            process.send_signal(signal.SIGINT)
