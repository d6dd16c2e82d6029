"""Names that HTML, JavaScript, mathtext or a spreadsheet would act on, and a page's text."""

from html.parser import HTMLParser

FILE = "=<img src=x onerror=alert(1)> '\"$\\bad$ & {{7*7}}.nef"
DATASET = "=$\\bad{$</script><script>alert(2)</script>"
CHAIN = "=<b>$"
COMPONENT = "=$\\bad$<!--<script>&amp;"


class Parsed(HTMLParser):
    """The tags of a folder's report, and the text that a reader sees."""

    def __init__(self, folder):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed((folder / "report.html").read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        if self.cdata_elem is None:
            self.text += data
