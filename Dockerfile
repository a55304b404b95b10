FROM python:3.11-slim AS build
ENV UV_PROJECT_ENVIRONMENT=/opt/timecourse UV_COMPILE_BYTECODE=1 UV_PYTHON_DOWNLOADS=never UV_NO_CACHE=1
RUN pip install --no-cache-dir uv==0.14.0
WORKDIR /source
# The dependencies are a layer of their own, which a change to the source leaves cached. Their test suites take
# 150 MB, and only numpy imports from its own.
COPY pyproject.toml uv.lock ./
RUN uv sync --frozen --no-default-groups --no-install-project \
    && find /opt/timecourse -name numpy -prune -o -type d -name tests -prune -exec rm -r {} +
COPY . .
RUN uv sync --frozen --no-default-groups --no-editable

FROM python:3.11-slim
# The fonts are for labels in PNG figures, in any script.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends fonts-liberation fonts-noto-core fonts-droid-fallback \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --create-home timecourse \
    && install -d -o timecourse -m 700 /data
COPY --from=build /opt/timecourse /opt/timecourse
ENV PATH=/opt/timecourse/bin:$PATH TIMECOURSE_HOST=0.0.0.0 TIMECOURSE_DATA_DIR=/data TIMECOURSE_LOG_FORMAT=json
USER 10001
WORKDIR /home/timecourse
# Kernels and the list of fonts go to ~/.cache, which must stay writable.
RUN timecourse compile && python -c "import matplotlib.font_manager"
EXPOSE 8000
ENTRYPOINT ["timecourse"]
CMD ["serve"]
