"""The ASGI application, for `uvicorn app.main:app`. Its jobs need a `bagshift worker`."""

from app.factory import create_app
from app.settings import load_settings

app = create_app(load_settings())
