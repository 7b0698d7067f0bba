# Debian and not Alpine: the file lock's native module is built for glibc.
FROM node:22-bookworm-slim AS build
WORKDIR /app
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY . .
RUN npm run build && npm prune --omit=dev --ignore-scripts --no-audit --no-fund

FROM node:22-bookworm-slim
WORKDIR /app
COPY --from=build /app/package.json ./
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/dist dist
RUN ln -s /app/dist/apps/cli/src/main.js /usr/local/bin/turnback && install -d -o node -g node -m 700 /data
ENV NODE_ENV=production TURNBACK_HOME=/data
USER node
VOLUME /data
EXPOSE 4747
HEALTHCHECK --interval=5s --timeout=10s --start-period=30s \
  CMD ["node", "-e", "fetch('http://127.0.0.1:4747/readyz').then((r) => process.exit(r.ok ? 0 : 1))"]
ENTRYPOINT ["turnback"]
CMD ["serve", "--host", "0.0.0.0", "--port", "4747"]
