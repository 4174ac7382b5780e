"""Reads a report, as a file or in a browser."""

import json
import re

from selenium.webdriver.common.by import By

# The labels of each figure that overlap another or leave the figure.
CROWDED_LABELS = """
    return [...document.querySelectorAll(".scroll > svg")].flatMap((figure) => {
      const frame = figure.getBoundingClientRect();
      const labels = [...figure.querySelectorAll("text")].filter((text) => text.textContent);
      const boxes = labels.map((text) => text.getBoundingClientRect());
      return labels.filter((_, i) => {
        const a = boxes[i];
        return a.left < frame.left || a.right > frame.right || a.top < frame.top ||
          a.bottom > frame.bottom || boxes.some((b, j) => j > i && a.left < b.right &&
            b.left < a.right && a.top + 2 < b.bottom && b.top + 2 < a.bottom);
      }).map((text) => `${figure.closest("section").id}: ${text.textContent}`);
    });
"""


def content_of(page):
    return json.loads(re.search(r'<script id="content"[^>]*>(.*?)</script>', page)[1])


def select(browser, selector):
    return browser.find_elements(By.CSS_SELECTOR, selector)


def texts(browser, selector):
    script = "return [...document.querySelectorAll(arguments[0])].map((e) => e.textContent)"
    return browser.execute_script(script, selector)


def click(browser, selector):
    script = "arguments[0].dispatchEvent(new MouseEvent('click', {bubbles: true}))"
    browser.execute_script(script, select(browser, selector)[0])
