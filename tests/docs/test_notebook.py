"""The example notebook runs in a Jupyter kernel, and shows each answer once."""

import os
import sys
import zipfile
from pathlib import Path

import nbformat
from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import AsyncKernelManager
from nbclient import NotebookClient

import borrowspec

NOTEBOOK = Path(__file__).parents[2] / "docs" / "notebook.ipynb"
WITH_PYPLOT = "import matplotlib.pyplot as plt\n%matplotlib inline\nplt.close(plt.figure())\nresults.plot()"


class ThisPython(AsyncKernelManager):
    """Whatever kernels the machine has, this one is of the Python that runs the tests."""

    kernel_spec = KernelSpec(argv=[sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"])


def test_it_is_saved_without_outputs():
    cells = nbformat.read(NOTEBOOK, 4).cells
    assert cells and not any(cell.get("outputs") or cell.get("execution_count") for cell in cells)


def test_it_leads_from_a_table_to_word_files(tmp_path):
    notebook = nbformat.read(NOTEBOOK, 4)
    notebook.cells += map(nbformat.v4.new_code_cell, ["import sys\n'matplotlib.pyplot' in sys.modules", WITH_PYPLOT])
    environment = os.environ | {"PYTHONPATH": str(Path(borrowspec.__file__).parents[1]), "IPYTHONDIR": str(tmp_path)}
    client = NotebookClient(notebook, timeout=600, kernel_manager_class=ThisPython)
    client.execute(cwd=str(tmp_path), env=environment)

    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert [output for cell in cells for output in cell.outputs if output.get("name") == "stderr"] == []
    shown = {cell.source.splitlines()[-1]: cell.outputs for cell in cells}
    for cell in cells:
        assert sum("image/png" in output.get("data", ()) for output in cell.outputs) == (".plot(" in cell.source)
    assert shown["'matplotlib.pyplot' in sys.modules"][0].data == {"text/plain": "False"}
    # The same trial as specs/secukinumab.yaml, with its real data.
    assert "0.9936" in shown["results"][0].data["text/html"]
    for name in ("plan.docx", "results.docx"):
        assert b"Secukinumab" in zipfile.ZipFile(tmp_path / name).read("word/document.xml")
