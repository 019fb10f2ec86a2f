"""Every link of the manual, and every page that the code names, must lead somewhere."""

import re
import subprocess
import sys
from pathlib import Path


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.S | re.M)


def anchors(page):
    titles = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


links = [
    (page, page.parent, link)
    for page in [*Path().glob("*.md"), *Path("docs").glob("*.md")]
    for link in re.findall(r"\]\(([^):]+)\)", re.sub(r"`[^`\n]*`", "", prose(page)))
]
search = ["git", "grep", "-IoE", r"docs/[a-z]+\.md", "--", ":!tests/fixtures"]
for line in subprocess.run(search, capture_output=True, text=True, check=True).stdout.split():
    source, link = line.split(":")
    links.append((Path(source), Path(), link))

broken = []
for source, base, link in links:
    name, _, anchor = link.partition("#")
    target = base / name if name else source
    if not target.exists() or (anchor and anchor not in anchors(target)):
        broken.append(f"{source}: {link} leads nowhere")
sys.exit("\n".join(broken) or None)
