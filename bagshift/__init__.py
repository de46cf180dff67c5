"""The Python client of a Bagshift service.

    api = Client("http://localhost:8000")
    job = api.adapt(bags, labels=labels, source="tumour", name="tumour-b")
    api.predict(job.model, bags).labels

The names in `__init__.pyi` are the public interface.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
