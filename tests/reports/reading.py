"""Reading a report's parts without a browser."""

import html
import re


def part(page, name):
    """Return the text of the paragraph or the code block that has this id."""
    inside = re.search(rf'<(p|pre) id="{name}"[^>]*>(.*?)</\1>', page, re.DOTALL)[2]
    return html.unescape(re.sub("</?i>", "", inside))


def report_of(api, job):
    return api.http.get(job["links"]["report"]).raise_for_status().text
