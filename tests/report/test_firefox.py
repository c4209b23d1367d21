"""A smoke test in the system's Firefox, through WebDriver BiDi. Playwright needs a newer one than the ESR."""

import json
import shutil
import subprocess

import pytest
from websockets.sync.client import connect

TIMEOUT_SECONDS = 60
SMOKE_SCRIPT = """(async () => {
  const errors = [];
  addEventListener("error", (event) => errors.push(event.message));
  while (!document.querySelector("#pages [role=tab]"))
    await new Promise((resolve) => setTimeout(resolve, 20));
  const getTitle = () => document.querySelector(".pane h2").textContent;
  const initialTitle = getTitle(), nodeCount = document.querySelectorAll("[role=treeitem]").length;
  document.querySelector("#tree-3").click();
  for (const tab of document.querySelectorAll("[role=tab]")) tab.click();
  return JSON.stringify({ initialTitle, nodeCount, title: getTitle(), fragment: location.hash, errors });
})()"""


@pytest.fixture
def send_command(tmp_path):
    """Start Firefox, and return a function that sends it a BiDi command and returns the result."""
    if not (executable_path := shutil.which("firefox-esr")):
        pytest.skip("needs firefox-esr on the PATH")
    options = ["--headless", "--offline", "--no-remote", "--remote-debugging-port", "0"]
    (profile_directory := tmp_path / "profile").mkdir()
    command = [executable_path, *options, "--profile", profile_directory]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = next(line.split()[-1] for line in process.stderr if "WebDriver BiDi listening" in line)
            with connect(f"{url}/session", proxy=None, open_timeout=TIMEOUT_SECONDS) as connection:

                def send_command(method, **parameters):
                    connection.send(json.dumps({"id": 1, "method": method, "params": parameters}))
                    response = json.loads(connection.recv(TIMEOUT_SECONDS))
                    assert response["type"] == "success", response
                    return response["result"]

                yield send_command
        finally:
            process.terminate()


def test_report_works_in_firefox(send_command, wine_result, tmp_path):
    wine_result.report(tmp_path / "report.html")
    send_command("session.new", capabilities={})
    context = send_command("browsingContext.create", type="tab")["context"]
    url = (tmp_path / "report.html").as_uri() + "#tree=2"
    send_command("browsingContext.navigate", context=context, url=url, wait="complete")
    evaluation = send_command(
        "script.evaluate", expression=SMOKE_SCRIPT, target={"context": context}, awaitPromise=True
    )
    assert evaluation["type"] == "success", evaluation
    assert json.loads(evaluation["result"]["value"]) == {
        "initialTitle": "Tree 2",
        "nodeCount": len(list(wine_result[1].tree.nodes())),
        "title": "Tree 3",
        "fragment": "#page=Run&tree=3&details=Rules",
        "errors": [],
    }
