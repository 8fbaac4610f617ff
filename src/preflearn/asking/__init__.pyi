from ._answer_file import write_answers as write_answers
from ._cards import Cards as Cards
from ._interview import Interview as Interview
from ._panel import Panel as Panel
from ._server import serve_panel as serve_panel
from ._utility import ItemUtility as ItemUtility
