"""The small parts that every view is made of."""

import html
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from napari.components import ViewerModel
from napari.utils.theme import get_theme
from psygnal import SignalInstance
from qtpy.QtCore import QEvent, QObject, QSize, Qt, QTimer
from qtpy.QtGui import QColor, QCursor, QIcon, QImage, QKeySequence, QPixmap
from qtpy.QtWidgets import (
    QApplication,
    QCheckBox,
    QComboBox,
    QDialog,
    QDialogButtonBox,
    QFrame,
    QGridLayout,
    QHBoxLayout,
    QLabel,
    QMenu,
    QPushButton,
    QShortcut,
    QSizePolicy,
    QSlider,
    QTableWidget,
    QTableWidgetItem,
    QVBoxLayout,
    QWidget,
)
from superqt import QCollapsible

from napari_skinseg.errors import SkinsegError, problem_of
from napari_skinseg.workbench.bench import Workbench

Action = Callable[[], object]

PRIMARY = (
    "QPushButton { padding: 6px; font-weight: bold; }"
    "QPushButton:enabled { background: #1f7a55; color: white; }"
    "QPushButton:enabled:hover { background: #25915f; }"
)
"""The style of the one button that is the next step."""

QUIET_LIST = "QListWidget { background: transparent; border: 1px solid rgba(128, 128, 128, 70); }"


class View(QWidget):
    """A widget on a workbench, whose controls show any refusal in the panel."""

    def __init__(self, bench: Workbench, parent: QWidget | None = None) -> None:
        super().__init__(parent)
        self.bench = bench

    def follow(self, slot: Callable[..., object], *signals: SignalInstance) -> None:
        """Call `slot` on each signal for as long as this view lives. The workbench lives longer."""
        for signal in signals:
            signal.connect(slot)
            self.destroyed.connect(partial(_disconnect, signal, weakref.WeakMethod(slot)))

    def guarded(self, action: Action) -> Callable[..., None]:
        """A slot that calls `action`, and shows any refusal in the panel."""

        def run(*_: Any) -> None:
            self.bench.dismiss()
            try:
                action()
            except (SkinsegError, OSError) as refusal:
                self.bench.complain(refusal)

        return run

    def button(
        self, text: str, tip: str, action: Action, key: str = "", checkable: bool = False
    ) -> QPushButton:
        button = QPushButton(text.replace("&", "&&"))
        button.setObjectName(text)
        button.setToolTip(plain_tip(f"{tip} ({key})" if key else tip))
        button.setCheckable(checkable)
        # The canvas keeps the keyboard, so that Space still pans and presses nothing.
        button.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        button.clicked.connect(self.guarded(action))
        return button

    def give_icon(self, button: QPushButton, name: str) -> None:
        """One of napari's icons, which the button then keeps in the colour of the theme."""
        button.installEventFilter(_ThemedIcon(button, name, self.bench.viewer))

    def tick(self, text: str, tip: str, action: Callable[[bool], object]) -> QCheckBox:
        box = QCheckBox(text)
        box.setToolTip(tip)
        box.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        box.clicked.connect(self.guarded(lambda: action(box.isChecked())))
        return box

    def choice(self, items: Iterable[str], tip: str, action: Callable[[str], object]) -> QComboBox:
        box = QComboBox()
        box.addItems(list(items))
        box.setToolTip(tip)
        box.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
        box.setMinimumContentsLength(6)
        pass_wheel_on(box)
        box.activated.connect(self.guarded(lambda: action(box.currentText())))
        return box

    def slider(self, low: int, high: int, tip: str, action: Callable[[int], object]) -> QSlider:
        slider = QSlider(Qt.Orientation.Horizontal)
        slider.setRange(low, high)
        slider.setToolTip(tip)
        slider.setFocusPolicy(Qt.FocusPolicy.NoFocus)
        pass_wheel_on(slider)
        slider.actionTriggered.connect(self.guarded(lambda: action(slider.sliderPosition())))
        return slider

    def menu(self, *groups: Mapping[str, Action]) -> QMenu:
        menu = QMenu(self)
        for group in groups:
            for title, action in group.items():
                menu.addAction(title).triggered.connect(self.guarded(action))
            menu.addSeparator()
        return menu

    def key(self, key: str, action: Action, repeats: bool = False) -> None:
        """Bind a key for the whole window, for as long as this view shows."""
        shortcut = QShortcut(QKeySequence(key), self)
        shortcut.setAutoRepeat(repeats)
        shortcut.activated.connect(self.guarded(action))

    def ask(
        self,
        title: str,
        parts: Sequence[QWidget | QHBoxLayout],
        actions: Mapping[str, Action],
        close: str = "Cancel",
        default: bool = True,
    ) -> QDialog:
        """A dialog that returns at once; each of `actions` is a button that closes it.

        An action that is refused says why, and leaves what was typed. Enter presses the first
        of them, unless `default` is false.
        """
        dialog = QDialog(self)
        buttons = QDialogButtonBox()
        dialog.setWindowTitle(title)
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        refusal = text()
        refusal.setStyleSheet("color: #e8730c;")
        refusal.hide()

        def attempt(action: Action, *_: Any) -> None:
            self.bench.dismiss()
            try:
                action()
            except (SkinsegError, OSError) as problem:
                refusal.setText(problem_of(problem).in_words())
                refusal.show()
            else:
                dialog.accept()

        for name, action in actions.items():
            button = buttons.addButton(name, QDialogButtonBox.ButtonRole.AcceptRole)
            button.setObjectName(name)
            button.clicked.connect(partial(attempt, action))
        leave = buttons.addButton(close, QDialogButtonBox.ButtonRole.RejectRole)
        buttons.rejected.connect(dialog.reject)
        column(dialog, *parts, refusal, buttons, margin=10)
        dialog.setMinimumWidth(380)
        dialog.installEventFilter(_FitHeight(dialog))
        dialog.finished.connect(lambda _: _IgnoreSecondClick())
        if not default:
            leave.setDefault(True)
            leave.setFocus()
        dialog.open()
        return dialog


class _ThemedIcon(QObject):
    def __init__(self, button: QPushButton, name: str, viewer: ViewerModel) -> None:
        super().__init__(button)
        self._name = name
        self._viewer = viewer
        button.setIconSize(QSize(20, 20))

    def eventFilter(self, button: Any, event: Any) -> bool:
        # napari restyles every widget when its theme changes.
        if event.type() in (QEvent.Type.Polish, QEvent.Type.StyleChange):
            button.setIcon(QIcon(f"theme_{get_theme(self._viewer.theme).id}:/{self._name}.svg"))
        return False


class _FitHeight(QObject):
    """Makes a dialog taller when a refusal or an unfolded section needs the room."""

    def eventFilter(self, dialog: Any, event: Any) -> bool:
        if event.type() == QEvent.Type.LayoutRequest and dialog.isVisible():
            layout = dialog.layout()
            least = max(layout.minimumSize().height(), layout.minimumHeightForWidth(dialog.width()))
            room = dialog.screen().availableGeometry().height() - 40
            if dialog.height() < min(least, room):
                dialog.resize(dialog.width(), min(least, room))
        return False


class _IgnoreSecondClick(QObject):
    """Keeps the rest of a double click from whatever lay beneath a dialog that has just closed."""

    def __init__(self) -> None:
        super().__init__(QApplication.instance())
        self._place = QCursor.pos()
        for window in QApplication.topLevelWindows():
            window.installEventFilter(self)
        QTimer(self, timeout=self.deleteLater).start(QApplication.doubleClickInterval())

    def eventFilter(self, window: Any, event: Any) -> bool:
        if event.type() not in (QEvent.Type.MouseButtonPress, QEvent.Type.MouseButtonDblClick):
            return False
        moved = window.mapToGlobal(event.pos()) - self._place
        return bool(moved.manhattanLength() < QApplication.startDragDistance())


def _disconnect(signal: SignalInstance, slot: Callable[[], Any], *_: Any) -> None:
    if (living := slot()) is not None:
        signal.disconnect(living)


def pass_wheel_on(control: QWidget) -> None:
    """Scrolling a tab must not change the settings that pass under the cursor."""
    control.wheelEvent = lambda event: event.ignore()


def text(words: str = "", wrap: bool = True) -> QLabel:
    """A label of plain text, since a user's words must not be read as HTML."""
    label = QLabel(words)
    label.setTextFormat(Qt.TextFormat.PlainText)
    label.setWordWrap(wrap)
    if wrap:
        policy = QSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Preferred)
        policy.setHeightForWidth(True)
        label.setSizePolicy(policy)
    return label


def plain_tip(words: str) -> str:
    return f"<qt>{html.escape(words)}</qt>"


def row(*parts: QWidget, stretch: int | None = None) -> QHBoxLayout:
    layout = QHBoxLayout()
    layout.setSpacing(3)
    for at, part in enumerate(parts):
        layout.addWidget(part, int(at == stretch))
    return layout


def grid(parts: Iterable[QWidget], across: int) -> QGridLayout:
    layout = QGridLayout()
    layout.setSpacing(3)
    for at, part in enumerate(parts):
        layout.addWidget(part, *divmod(at, across))
        layout.setColumnStretch(at % across, 1)
    return layout


def rule() -> QWidget:
    """A faint line between groups of controls. It takes a little of any spare room."""
    line = QFrame()
    line.setFixedHeight(1)
    line.setStyleSheet("background: rgba(128, 128, 128, 70);")
    gap = QWidget()
    gap.setMaximumHeight(29)
    policy = gap.sizePolicy()
    policy.setVerticalStretch(1)
    gap.setSizePolicy(policy)
    column(gap, line)
    return gap


def group(*parts: Any) -> QWidget:
    """Controls that are shown and hidden together."""
    holder = QWidget()
    column(holder, *parts)
    return holder


def titled(fields: Mapping[str, QWidget]) -> list[QHBoxLayout]:
    """A row for each field, after its title."""
    return [row(text(title, wrap=False), field, stretch=1) for title, field in fields.items()]


def column(owner: QWidget, *parts: Any, margin: int = 0) -> QVBoxLayout:
    layout = QVBoxLayout(owner)
    layout.setContentsMargins(margin, margin, margin, margin)
    layout.setSpacing(4)
    for part in parts:
        if isinstance(part, QWidget):
            layout.addWidget(part)
        else:
            layout.addLayout(part)
    return layout


def advanced(*parts: Any) -> QWidget:
    """Settings that few need, folded away."""
    section = QCollapsible("Advanced")
    section.setDuration(0)
    section.addWidget(group(*parts))
    section.layout().setContentsMargins(0, 0, 0, 0)
    section.content().layout().setContentsMargins(0, 0, 0, 0)
    section.toggleButton().setFocusPolicy(Qt.FocusPolicy.NoFocus)
    return section


def as_pixmap(picture: np.ndarray) -> QPixmap:
    """From uint8 (row, column, 3)."""
    rows, columns, _ = picture.shape
    pixels = picture.tobytes()
    image = QImage(pixels, columns, rows, 3 * columns, QImage.Format.Format_RGB888)
    return QPixmap.fromImage(image.copy())


class _SelectedOnFocus(QObject):
    def eventFilter(self, box: Any, event: Any) -> bool:
        if event.type() == QEvent.Type.FocusIn:
            QTimer.singleShot(0, box.selectAll)  # After the click has placed the cursor.
        return False


def name_least_value(box: Any, word: str) -> None:
    """Show a word for a spin box's least value. It takes no digits, so typing must replace it."""
    box.setSpecialValueText(word)
    box.installEventFilter(_SelectedOnFocus(box))


def swatch(colour: str) -> QIcon:
    square = QPixmap(10, 10)
    square.fill(QColor(colour))
    return QIcon(square)


def table(columns: Sequence[str], rows: Sequence[Sequence[object]]) -> QTableWidget:
    widget = QTableWidget(len(rows), len(columns))
    widget.setHorizontalHeaderLabels(list(columns))
    widget.setEditTriggers(QTableWidget.EditTrigger.NoEditTriggers)
    widget.verticalHeader().hide()
    widget.verticalHeader().setDefaultSectionSize(24)
    widget.horizontalHeader().setStretchLastSection(True)
    for at, cells in enumerate(rows):
        for place, cell in enumerate(cells):
            widget.setItem(at, place, QTableWidgetItem("" if cell is None else str(cell)))
    widget.setTextElideMode(Qt.TextElideMode.ElideNone)
    widget.resizeColumnsToContents()
    # The last column wraps, so that a long remark is read whole.
    header = widget.horizontalHeader()
    last = min(header.sectionSize(len(columns) - 1), 340)
    header.resizeSection(len(columns) - 1, last)
    widget.setMinimumWidth(min(1200, header.length() + 40))
    for at, cells in enumerate(rows):
        if len(str(cells[-1] or "")) > 25:
            widget.resizeRowToContents(at)
    widget.setMinimumHeight(min(340, 40 + widget.verticalHeader().length()))
    return widget


def refill(box: QComboBox, items: Sequence[str], current: str) -> None:
    if [box.itemText(at) for at in range(box.count())] != list(items):
        box.clear()
        box.addItems(list(items))
    box.setCurrentText(current)
