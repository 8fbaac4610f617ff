from ._arena import Arena as Arena
from ._cards import Cards as Cards
from ._interview import Interview as Interview
from ._panel import Panel as Panel
from ._server import serve as serve
from ._survey import Survey as Survey
from ._utility import ItemUtility as ItemUtility
