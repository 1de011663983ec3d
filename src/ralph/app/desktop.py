"""The app as a native window that closes to a tray icon."""

import signal
import sys
import threading
from pathlib import Path

import shiboken6
from PySide6.QtCore import QRectF, QSettings, Qt, QTimer, QUrl, Signal
from PySide6.QtGui import QCloseEvent, QColor, QIcon, QKeySequence, QPainter, QPixmap, QShortcut
from PySide6.QtWebEngineCore import QWebEngineDownloadRequest, QWebEnginePage, QWebEngineProfile
from PySide6.QtWebEngineWidgets import QWebEngineView
from PySide6.QtWidgets import QApplication, QFileDialog, QMenu, QSystemTrayIcon

from ralph.api.app.overview import Counts, LoopSummary, alerts, counts_of
from ralph.app.server import Served
from ralph.core.text import count, one_line
from ralph.store.places import data_folder

_LOGO = str(Path(__file__).with_name("static") / "icon.svg")
_NO_MARKUP = str.maketrans("<>&", "‹›＆")  # some notification services read these as HTML


class Window(QWebEngineView):
    looked = Signal(list)

    def __init__(self, served: Served, profile: QWebEngineProfile) -> None:
        super().__init__()
        self._loops = served.overview.loops()
        self._alerted = ""
        self._settings = QSettings(str(_folder() / "window.ini"), QSettings.Format.IniFormat)
        self.setPage(QWebEnginePage(profile, self))
        profile.downloadRequested.connect(self._download)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.NoContextMenu)
        self.setWindowTitle("Ralph")
        self.setWindowIcon(QIcon(_LOGO))
        self.resize(1280, 820)
        if geometry := self._settings.value("geometry"):
            self.restoreGeometry(geometry)
        self.load(QUrl(served.address))
        QShortcut(QKeySequence("Ctrl+Q"), self, QApplication.quit)

        self.menu = QMenu()
        self._counts = [self.menu.addAction("", self.reveal) for _ in range(3)]
        self.menu.addSeparator()
        self.menu.addAction("Open Ralph", self.reveal)
        self.menu.addAction("Quit (loops keep running)", QApplication.quit)
        self.tray = QSystemTrayIcon(self)
        self.tray.setContextMenu(self.menu)
        self.tray.activated.connect(self._clicked)
        self.tray.messageClicked.connect(self._show_alerted)
        self._show_counts(counts_of(self._loops))
        self.tray.show()
        self.looked.connect(self._update)

    def reveal(self) -> None:
        self.setWindowState(self.windowState() & ~Qt.WindowState.WindowMinimized)
        self.show()
        self.raise_()
        self.activateWindow()

    def closeEvent(self, event: QCloseEvent) -> None:
        self._settings.setValue("geometry", self.saveGeometry())
        event.accept()
        if not QSystemTrayIcon.isSystemTrayAvailable():  # there would be no way back
            QApplication.exit()

    def _clicked(self, how: QSystemTrayIcon.ActivationReason) -> None:
        if how == QSystemTrayIcon.ActivationReason.Trigger:
            self.reveal()

    def _show_alerted(self) -> None:
        self.page().runJavaScript(f"location.hash = '#/loops/{self._alerted}/tasks'")
        self.reveal()

    def _update(self, loops: list[LoopSummary]) -> None:
        if counts_of(loops) != counts_of(self._loops):
            self._show_counts(counts_of(loops))
        for loop, text in alerts(self._loops, loops):
            self._alerted = loop.id
            body = one_line(text).translate(_NO_MARKUP)
            self.tray.showMessage(f"{loop.loop} needs you", body, QIcon(_LOGO))
        self._loops = loops

    def _show_counts(self, counts: Counts) -> None:
        lines = [
            count(counts.total, "loop"),
            f"{counts.running} running",
            f"{counts.needs_review} to review",
        ]
        for action, line in zip(self._counts, lines, strict=True):
            action.setText(line)
        self.tray.setToolTip(f"Ralph: {', '.join(lines)}")
        self.tray.setIcon(_icon(counts))

    def _download(self, request: QWebEngineDownloadRequest) -> None:
        chosen, _ = QFileDialog.getSaveFileName(self, "Save", request.downloadFileName())
        if chosen:
            request.setDownloadDirectory(str(Path(chosen).parent))
            request.setDownloadFileName(Path(chosen).name)
            request.accept()


def _folder() -> Path:
    return data_folder() / "desktop"


def _icon(counts: Counts) -> QIcon:
    """The logo, with the number that matters most: to review in amber, else running in green."""
    picture: QPixmap = QIcon(_LOGO).pixmap(64, 64)
    if number := counts.needs_review or counts.running:
        painter, badge = QPainter(picture), QRectF(22, 22, 42, 42)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(QColor("#f5b83d" if counts.needs_review else "#4cd07d"))
        painter.drawEllipse(badge)
        font = painter.font()
        font.setPixelSize(32 if number < 10 else 24)
        font.setBold(True)
        painter.setFont(font)
        painter.setPen(QColor("black"))
        painter.drawText(badge, Qt.AlignmentFlag.AlignCenter, str(min(number, 99)))
        painter.end()
    return QIcon(picture)


def show_window(served: Served) -> None:
    """Returns when the person quits."""
    app = QApplication(sys.argv[:1])
    app.setApplicationName("Ralph")
    app.setQuitOnLastWindowClosed(False)
    profile = QWebEngineProfile("ralph")  # on disk, since it holds unsaved text
    profile.setPersistentStoragePath(str(_folder() / "storage"))
    profile.setHttpCacheType(QWebEngineProfile.HttpCacheType.MemoryHttpCache)
    window, done = Window(served, profile), threading.Event()
    window.show()

    def watch() -> None:
        while not done.wait(1):
            window.looked.emit(served.overview.loops())

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: app.exit())
    wake = QTimer(interval=200)  # Python handles a signal only while it runs
    wake.timeout.connect(lambda: None)
    wake.start()
    app.exec()
    done.set()
    watcher.join()
    shiboken6.delete(window)  # a page has to go before its profile, or the storage isn't written
    shiboken6.delete(profile)
