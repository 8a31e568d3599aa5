"""A tab of Chromium or Firefox, used as a person would: by taps and keys, in a window as wide as a phone."""

import time

from axe_playwright_python.base import AXE_SCRIPT
from selenium.webdriver import ActionChains
from selenium.webdriver.common.actions.action_builder import ActionBuilder
from selenium.webdriver.common.actions.pointer_input import PointerInput
from selenium.webdriver.support.wait import WebDriverWait

PHONE = {"width": 360, "height": 740}
_WATCH = """() => {
  window.problems = [];
  window.clock = 0;  // the tests' own, so that a busy machine cannot turn a double tap into two taps
  Object.defineProperty(Event.prototype, "timeStamp", {get() { return (this.time ??= clock) }});
  addEventListener("pointerdown", (event) => event.timeStamp, {capture: true});
  addEventListener("error", (event) => problems.push(event.message));
  addEventListener("securitypolicyviolation", (event) => problems.push(event.violatedDirective));
}"""


class Tab:
    """`before` is a function that runs before the page's own script, at each load."""

    def __init__(self, driver, path, before=None, viewport=PHONE):
        self._driver = driver
        self._handle = driver.browsing_context.create(type="tab")
        for script in filter(None, [_WATCH, before]):
            driver.script.add_preload_script(function_declaration=script, contexts=[self._handle])
        self.resize(viewport)
        self.visit(path)

    @property
    def driver(self):
        if self._driver.current_window_handle != self._handle:
            self._driver.switch_to.window(self._handle)
        return self._driver

    def resize(self, viewport):
        self.driver.browsing_context.set_viewport(context=self._handle, viewport=viewport)

    def visit(self, path):
        self.driver.get(path.resolve().as_uri())

    def run(self, expression, *arguments):
        return self.driver.execute_script(f"return {expression}", *arguments)

    def each(self, selector, expression):
        """The expression's value for each visible element, `each`, that the selector finds."""
        found = "[...document.querySelectorAll(arguments[0])].filter((each) => each.checkVisibility())"
        return self.run(f"{found}.map((each) => {expression})", selector)

    def texts(self, selector):
        return self.each(selector, "each.innerText")

    def text(self, selector):
        return " ".join(self.texts(selector))

    def wait_for(self, condition):
        return WebDriverWait(self.driver, 20, poll_frequency=0.05).until(lambda _: condition())

    def tap(self, selector, times=1, kind="touch", after_ms=1000):
        """Further taps land on the same spot of the screen, whatever is there. Returns the id of what then is."""
        self.run("window.clock += arguments[0]", after_ms)
        x, y = self.run(
            "((each) => { each.scrollIntoView({block: 'nearest'}); const box = each.getBoundingClientRect();"
            "return [box.x + box.width / 2, box.y + box.height / 2] })(document.querySelector(arguments[0]))",
            selector,
        )
        actions = ActionBuilder(self.driver, mouse=PointerInput(kind, kind), duration=0)
        actions.pointer_action.move_to_location(x, y)
        for _ in range(times):
            actions.pointer_action.pointer_down().pointer_up()
        actions.perform()
        return self.run("document.elementFromPoint(...arguments)?.closest('[id]')?.id", x, y)

    def pause(self):
        """Until the browser stops counting the clicks on one spot."""
        time.sleep(0.65)

    def press(self, selector, *keys):
        self.run("document.querySelector(arguments[0]).focus()", selector)
        ActionChains(self.driver).send_keys(*keys).perform()

    def faults(self):
        """Errors of the page's script, a page wider than its window, and what axe-core finds."""
        self.driver.execute_script(AXE_SCRIPT)
        found = self.run("axe.run({resultTypes: ['violations']}).then((results) => results.violations)")
        too_wide = self.run("document.documentElement.scrollWidth > document.documentElement.clientWidth")
        violations = [(each["id"], [node["html"] for node in each["nodes"][:3]]) for each in found]
        return self.run("window.problems") + ["too wide"] * too_wide + violations

    def close(self):
        """Returns the errors of the page's script."""
        problems = self.run("window.problems")
        self.run("(() => { window.onbeforeunload = null; try { localStorage.clear() } catch {} })()")
        self.driver.close()
        self._driver.switch_to.window(self._driver.window_handles[0])
        return problems
