from django.urls import path, re_path

from inbox.api.urls import REQUEST_ID
from inbox.policy_forms import batches, previews, table_rows

_NEW = r"^new/(?P<policy_id>[a-z][a-z0-9_-]{0,127})"

app_name = "policy_forms"
urlpatterns = [
    path("table-rows/", table_rows.suggest, name="rows"),
    re_path(rf"{_NEW}/preview/\Z", previews.of_new, name="preview"),
    re_path(rf"{_NEW}/spreadsheet/\Z", batches.upload, name="upload"),
    re_path(rf"{_NEW}/spreadsheet/blank/\Z", batches.blank, name="blank"),
    re_path(rf"{_NEW}/spreadsheet/(?P<file_id>[0-9a-f]{{32}})/\Z", batches.preview, name="batch"),
    re_path(rf"^requests/{REQUEST_ID}/correct/preview/\Z", previews.of_correction, name="preview_correction"),
]
