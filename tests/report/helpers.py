"""Locators and readers for the elements of the report."""

from pathlib import Path


def click_control(page, name, role="button"):
    page.get_by_role(role, name=name, exact=True).first.click()


def get_cell_texts(rows):
    return rows.evaluate_all("rows => rows.map(row => [...row.children].map(cell => cell.textContent))")


def get_list_rows(page):
    return get_cell_texts(page.locator(".list .rows [role=row]"))


def get_table_rows(container, caption):
    table = container.locator(f"table:visible:has(> caption:has-text('{caption}'))")
    return get_cell_texts(table.locator("tbody tr"))


def get_node_lines(container):
    """Return the texts of each drawn node."""
    script = "nodes => nodes.map(node => [...node.querySelectorAll(':scope > text')].map(t => t.textContent))"
    return container.get_by_role("treeitem").evaluate_all(script)


def download_image(page, image_format):
    with page.expect_download() as download:
        click_control(page, image_format)
    return Path(download.value.path()).read_bytes()


def locate_titles(page):
    return page.locator(".pane h2")
