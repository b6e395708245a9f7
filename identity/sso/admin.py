from allauth.mfa import admin as mfa_admin
from django.contrib import admin

admin.site.unregister(mfa_admin.Authenticator)  # its page would show secrets and leave no audit entry
