"""Opening a report in headless Chromium."""

import shutil
import unittest

from playwright.sync_api import sync_playwright


class PageCase(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        playwright = sync_playwright().start()
        cls.addClassCleanup(playwright.stop)
        cls.browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"),
            args=["--host-resolver-rules=MAP * ~NOTFOUND", "--no-proxy-server"],
        )
        cls.addClassCleanup(cls.browser.close)

    def open(self, path, **options):
        """The page must raise no error, fetch nothing, and make no element of the user's text."""
        page, problems = self.browser.new_page(offline=True, **options), []
        page.on("pageerror", lambda error: problems.append(error.stack))
        page.on("console", lambda message: problems.append(message.text))
        page.on("request", lambda r: r.is_navigation_request() or problems.append(r.url))
        self.addCleanup(lambda: self.assertEqual(problems, []))
        self.addCleanup(page.close)
        page.clock.install()
        page.goto(path.as_uri())
        self.assertEqual(problems, [])
        self.assertEqual(page.locator("#intruder").count(), 0)
        self.assertNotRegex(page.inner_html("main"), r"\b(NaN|undefined|Infinity)\b|>(null|false)<")
        self.assertTrue(page.evaluate("[...document.images].every(image => image.naturalWidth)"))
        self.assertTrue(page.evaluate("document.body.scrollWidth <= innerWidth"))
        return page
