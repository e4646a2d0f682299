# The default image of every entry. `caad run` builds it on first use and mounts the kit into it,
# so a new caad needs no new image. Any base with python3 (3.11 or newer) and venv serves.
ARG BASE=python:3.15-slim
FROM ${BASE}

ENV PIP_BREAK_SYSTEM_PACKAGES=1 PIP_ROOT_USER_ACTION=ignore

# PyPI's torch carries its own CUDA libraries, so one image serves both CPU and GPU.
# The root is read-only at run time: what is not compiled here is compiled at every start.
# The packages are not in a venv, where pip would refuse to put an entry's wheels under $HOME.
RUN python3 -m compileall -q "$(python3 -c 'import sysconfig; print(sysconfig.get_path("stdlib"))')" \
        -x 'test|lib2to3' \
    && python3 -m venv /tmp/installer \
    && /tmp/installer/bin/pip --python "$(command -v python3)" install --no-cache-dir \
        pip "torch>=2.11" torchvision "timm>=1.0.20" "transformers>=5" numpy pillow safetensors \
    && rm -r /tmp/installer \
    && { command -v python || ln -s "$(command -v python3)" /usr/local/bin/python; }
