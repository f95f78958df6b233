"""The progress bar of a notebook. Importing this module needs IPython and ipywidgets."""

from IPython.display import DisplayHandle, display
from tqdm.notebook import tqdm


class NotebookBar(tqdm):
    """Removes its output when it closes. A saved notebook would otherwise show a widget error in its place."""

    handle: DisplayHandle | None = None
    displayed: bool

    def display(self, *args: object, check_delay: bool = True, **kwargs: object) -> None:
        if check_delay and self.delay > 0 and not self.displayed:
            self.handle, self.displayed = display(self.container, display_id=True), True
        self.container.children[1].max = self.total  # the total shrinks when runs stop early
        super().display(*args, check_delay=check_delay, **kwargs)

    def close(self) -> None:
        super().close()
        if self.handle is not None:
            self.handle.update({}, raw=True)
            self.handle = None
