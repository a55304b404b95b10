function result = timecourse_gca(file)
% A growth curve analysis from MATLAB or Octave.   Usage: result = timecourse_gca('../data/target_looks.csv')
% It calls curl, which Windows, macOS and Linux have, because Octave's webwrite can post only forms.

dataset = jsondecode(ask('/v1/datasets', read_bytes(file), 'application/octet-stream'));
request = struct('dataset', dataset.id, 'outcome', 'Proportion', 'time', 'Time', 'participant', 'Subject');
request.conditions = {'Frequency', 'Cohort'};

job = jsondecode(ask('/v1/analyses/gca', unicode2native(jsonencode(request), 'UTF-8'), 'application/json'));
while any(strcmp(job.status, {'queued', 'running'}))
    job = jsondecode(ask(job.links.self));
end
if ~strcmp(job.status, 'succeeded')
    error('The job ended as %s: %s', job.status, jsonencode(job.error));
end

write_bytes('report.html', unicode2native(ask(job.links.report), 'UTF-8'));
result = job.result;
for effect = result.effects'
    fprintf('%s %g\n', effect.effect, effect.p);
end
end

function text = ask(path, body, type)
% GET a path, or POST bytes to it. They travel in files, so that no shell sees them.
url = getenv('TIMECOURSE_URL');
if isempty(url), url = 'http://127.0.0.1:8000'; end
sent = tempname; received = tempname;
command = sprintf('curl -sS --fail-with-body -H "Prefer: wait=30" -H "Authorization: Bearer %s" -o "%s" "%s%s"', ...
                  getenv('TIMECOURSE_KEY'), received, url, path);
if nargin > 1
    write_bytes(sent, body);
    command = sprintf('%s -H "Content-Type: %s" --data-binary "@%s"', command, type, sent);
end
write_bytes(received, []);
failed = system(command);
text = native2unicode(read_bytes(received), 'UTF-8');
delete(received);
if nargin > 1, delete(sent); end
if failed, error('The request to %s failed. %s', path, text); end
end

function bytes = read_bytes(file)
id = fopen(file, 'r'); bytes = fread(id, [1 Inf], '*uint8'); fclose(id);
end

function write_bytes(file, bytes)
id = fopen(file, 'w'); fwrite(id, bytes); fclose(id);
end
