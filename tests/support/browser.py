"""Opens a page without a window, and prints its console until a line starts with ANSWER.

Qt's build of Chromium is the one that both Debian and Ubuntu have as a plain package.
"""

import os
import sys

from PyQt6.QtCore import QTimer, QUrl
from PyQt6.QtWebEngineCore import QWebEnginePage
from PyQt6.QtWebEngineWidgets import QWebEngineView
from PyQt6.QtWidgets import QApplication


class Page(QWebEnginePage):  # type: ignore[misc]  # The lint has no PyQt6.
    def javaScriptConsoleMessage(self, _level: object, message: str, *_place: object) -> None:
        print(message, flush=True)
        if message.startswith("ANSWER "):
            QApplication.exit(0)


os.environ["QT_QPA_PLATFORM"] = "offscreen"
os.environ["QT_QUICK_BACKEND"] = "software"
# No name resolves, so neither the page nor the browser can reach a network.
os.environ["QTWEBENGINE_CHROMIUM_FLAGS"] = (
    '--no-sandbox --disable-gpu --disable-dev-shm-usage "--host-resolver-rules=MAP * ~NOTFOUND"'
)
application = QApplication(sys.argv[:1])
view = QWebEngineView()
view.setPage(Page(view))
view.resize(1300, 1000)
view.show()
view.load(QUrl.fromLocalFile(sys.argv[1]))
QTimer.singleShot(120_000, lambda: QApplication.exit(1))
sys.exit(application.exec())
