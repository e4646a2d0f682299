# The default image of every entry. `caad run` builds it on first use and mounts the kit into it,
# so a new caad needs no new image. Any base with python3 (3.11 or newer) and venv serves.
ARG BASE=python:3.12-slim
FROM ${BASE}

ENV PATH=/opt/venv/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin

# PyPI's torch carries its own CUDA libraries, so one image serves both CPU and GPU.
# The root is read-only at run time: what is not compiled here is compiled at every start.
RUN python3 -m compileall -q "$(python3 -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')" \
        -x 'test|lib2to3' \
    && python3 -m venv /opt/venv \
    && pip install --no-cache-dir "torch>=2.11" torchvision "timm>=1.0.20" numpy pillow safetensors
